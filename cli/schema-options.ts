// What the terminal and the dev page both read from the JSON Schema of an answer.

/** The parts of JSON Schema that a prompt or a form can show. */
export interface FormSchema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: unknown[];
  const?: unknown;
  anyOf?: FormSchema[];
  oneOf?: FormSchema[];
  properties?: Record<string, FormSchema>;
  required?: string[];
  items?: FormSchema;
  format?: string;
}

/** The alternatives of a schema, each with one type. */
export function variantsOf(schema: FormSchema): FormSchema[] {
  return (
    (schema.anyOf ?? schema.oneOf)?.flatMap(variantsOf) ?? [schema.type].flat().map((type) => ({ ...schema, type }))
  );
}

/** The alternatives of a schema other than `null`. */
export function nonNullVariantsOf(schema: FormSchema): FormSchema[] {
  return variantsOf(schema).filter(({ type }) => type !== 'null');
}

/** The values that a schema allows, if they are few enough for it to list. Otherwise the list is empty. */
export function optionsOf(schema: FormSchema): unknown[] {
  const lists = nonNullVariantsOf(schema).map((variant) =>
    'const' in variant ? [variant.const] : variant.type === 'boolean' ? [true, false] : variant.enum,
  );
  return lists.every(Boolean) ? lists.flat() : [];
}

/** An option as a person reads it. */
export function optionText(option: unknown): string {
  return typeof option === 'boolean' ? (option ? 'yes' : 'no') : String(option);
}
