import type { Part } from 'agentchart';
import { lookup } from 'mrmime';
import type { JSX, Ref } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { messageOf } from '../../core/error.ts';
import { bytes } from './format.ts';
import { isEnter } from './keys.ts';

interface Props {
  field: Ref<HTMLTextAreaElement>;
  isBusy: boolean;
  /** A side effect of sending a message now, such as declining a call. */
  warning?: string;
  /** Gives whether the message was taken. If it was not, it stays in the field. */
  send(parts: Part[]): Promise<boolean>;
  stop(): void;
  complain(message: string): void;
}

const MAX_UPLOAD_BYTES = 20e6;

/** The field to write in. Files are picked, pasted or dropped. */
export function Composer({ field, isBusy, warning, send, stop, complain }: Props): JSX.Element {
  const [draft, setDraft] = useState('');
  const [files, setFiles] = useState<File[]>([]);
  const picker = useRef<HTMLInputElement>(null);
  const isSending = useRef(false);

  const attach = (event: Event, more: FileList | null | undefined): void => {
    if (!more?.length) return;
    event.preventDefault();
    const all = [...files, ...more];
    if (all.reduce((sum, { size }) => sum + size, 0) <= MAX_UPLOAD_BYTES) setFiles(all);
    else complain(`The files of one message can be at most ${bytes(MAX_UPLOAD_BYTES)}.`);
  };
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (isBusy || isSending.current || !(draft.trim() || files.length)) return;
    isSending.current = true;
    setDraft('');
    try {
      const parts = [...(draft.trim() ? [{ text: draft }] : []), ...(await Promise.all(files.map(partOf)))];
      if (await send(parts)) return setFiles([]);
    } catch (error) {
      complain(`A file could not be read: ${messageOf(error)}`);
    } finally {
      isSending.current = false;
    }
    setDraft((typedSince) => draft + typedSince);
  };
  return (
    <form
      class="composer"
      onSubmit={submit}
      onDragOver={(event) => event.dataTransfer?.types.includes('Files') && event.preventDefault()}
      onDrop={(event) => attach(event, event.dataTransfer?.files)}
    >
      {warning && (draft || files.length > 0) && <p class="warning">{warning}</p>}
      {files.length > 0 && (
        <p class="chips">
          {files.map((file, index) => (
            <button
              key={index}
              type="button"
              class="chip"
              aria-label={`Remove ${file.name}`}
              onClick={() => setFiles(files.toSpliced(index, 1))}
            >
              {file.name} ×
            </button>
          ))}
        </p>
      )}
      <textarea
        ref={field}
        aria-label="Message"
        placeholder="Message"
        dir="auto"
        rows={2}
        value={draft}
        onInput={(event) => setDraft(event.currentTarget.value)}
        onKeyDown={(event) => isEnter(event) && submit(event)}
        onPaste={(event) => !event.clipboardData?.getData('text') && attach(event, event.clipboardData?.files)}
      />
      <p class="actions">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={(event) => {
            attach(event, event.currentTarget.files);
            event.currentTarget.value = '';
          }}
        />
        <button type="button" class="quiet" onClick={() => picker.current?.click()}>
          Attach
        </button>
        {isBusy && (
          <button type="button" onClick={stop}>
            Stop
          </button>
        )}
        <button key="send" type="submit" class="primary" aria-disabled={isBusy}>
          Send
        </button>
      </p>
    </form>
  );
}

async function partOf(file: File): Promise<Part> {
  // A browser has no type for many text files, and Windows calls a CSV file a spreadsheet.
  const mimeType = lookup(file.name.toLowerCase()) ?? (file.type || 'application/octet-stream');
  return { inlineData: { mimeType, data: (await file.bytes()).toBase64() }, filename: file.name };
}
