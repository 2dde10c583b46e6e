import type { JSX } from 'preact';
import { type FormSchema, optionText } from '../schema-options.ts';
import { controlOf, type Draft, isNeeded, listOf, recordOf, variantText } from './form-values.ts';
import { counted } from './format.ts';

const FORMATS = new Map<string | undefined, string>([
  ['date', 'YYYY-MM-DD'],
  ['time', 'hh:mm'],
  ['date-time', 'YYYY-MM-DDThh:mm:ssZ'],
]);

interface Props {
  schema: FormSchema;
  label: string;
  draft: Draft;
  onChange(draft: Draft): void;
  isOptional?: boolean;
  depth?: number;
}

/** The inputs for a value of a schema. */
export function Field({ schema, label, draft, onChange, isOptional, depth = 0 }: Props): JSX.Element {
  const control = controlOf(schema, depth);
  const caption = (
    <>
      {label}
      <small>
        {[isOptional && 'optional', control.type === 'json' && 'JSON', schema.description].filter(Boolean).join(', ')}
      </small>
    </>
  );
  if (control.type === 'union') {
    const { variant = '0', value } = recordOf(draft);
    const chosen = control.variants[Number(variant)] ?? {};
    return (
      <fieldset class="fields">
        <label class="field">
          <span>Kind of {depth ? label : 'answer'}</span>
          <select value={String(variant)} onInput={(event) => onChange({ variant: event.currentTarget.value })}>
            {control.variants.map((one, index) => (
              <option key={index} value={index}>
                {variantText(one)}
              </option>
            ))}
          </select>
        </label>
        {!('const' in chosen) && (
          <Field
            {...{ label, isOptional, depth }}
            schema={chosen}
            draft={value}
            onChange={(next) => onChange({ variant, value: next })}
          />
        )}
      </fieldset>
    );
  }
  if (control.type === 'object') {
    const record = recordOf(draft);
    return (
      <fieldset class={depth ? 'group' : 'fields'}>
        {depth > 0 && <legend>{caption}</legend>}
        {Object.entries(control.properties)
          .filter(([, field]) => !('const' in field))
          .map(([key, field]) => (
            <Field
              key={key}
              schema={field}
              label={key}
              draft={record[key]}
              isOptional={!isNeeded(control.required, key, field)}
              depth={depth + 1}
              onChange={(next) => onChange(Object.assign(Object.create(null), record, { [key]: next }))}
            />
          ))}
      </fieldset>
    );
  }
  if (control.type === 'array') {
    const items = listOf(draft);
    return (
      <fieldset class="group">
        <legend>{caption}</legend>
        {items.map((item, index) => (
          <Field
            key={index}
            schema={control.items}
            label={`${label} ${index + 1}`}
            draft={item}
            depth={depth + 1}
            onChange={(next) => onChange(items.with(index, next))}
          />
        ))}
        <p class="actions">
          <button type="button" aria-label={`Add to ${label}`} onClick={() => onChange([...items, undefined])}>
            Add
          </button>
          <button type="button" aria-label={`Remove the last of ${label}`} onClick={() => onChange(items.slice(0, -1))}>
            Remove
          </button>
          <small>{counted(items.length, 'item')}</small>
        </p>
      </fieldset>
    );
  }
  const shared = {
    'aria-label': label,
    value: typeof draft === 'string' ? draft : '',
    onInput: ({ currentTarget }: { currentTarget: { value: string } }) => onChange(currentTarget.value),
  };
  const placeholder =
    schema.default === undefined ? (FORMATS.get(schema.format) ?? schema.format) : JSON.stringify(schema.default);
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: each branch below is a control
    <label class="field">
      <span>{caption}</span>
      {control.type === 'choice' ? (
        <select {...shared}>
          <option value="">{placeholder}</option>
          {control.options.map((option, index) => (
            <option key={index} value={index}>
              {optionText(option)}
            </option>
          ))}
        </select>
      ) : control.type === 'json' ? (
        <textarea {...shared} class="code" placeholder={placeholder} title={JSON.stringify(schema)} />
      ) : (
        <input {...shared} placeholder={placeholder} inputMode={control.type === 'number' ? 'decimal' : undefined} />
      )}
    </label>
  );
}
