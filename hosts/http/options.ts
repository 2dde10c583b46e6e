import { demandOptions } from '../../core/definition.ts';
import { demand, demandCount } from '../../core/error.ts';
import type { DecisionWait } from '../../core/outcome.ts';

/** Who is asking, and what they may see and decide. */
export interface HandlerOptions {
  /** Gives the id of the signed-in user who sent the request. If it gives nothing, the request gets 401. */
  user(request: Request): string | null | undefined | Promise<string | null | undefined>;
  /** What the client speaks: `'ag-ui'` (the default), or `'ai-sdk'` for the AI SDK's `useChat`. */
  protocol?: 'ag-ui' | 'ai-sdk';
  /** The state keys that the client is sent. Default: none. */
  showState?: readonly string[];
  /** The tools whose arguments and results the client is sent. Of the rest it learns only that they ran. */
  showTools?: readonly string[];
  /** The tools whose arguments the user may change when approving a call. Default: none. */
  editableTools?: readonly string[];
  /** Whether this user may approve a call that waits for them. Default: yes. Denying is always allowed. */
  mayApprove?(pending: DecisionWait, userId: string): boolean | Promise<boolean>;
  /** The media types that a user may upload, such as `'image/*'`. Default: images, audio, video, text, PDF and JSON. */
  uploads?: readonly string[];
  /**
   * Treats a new message as an edit if the client's history leaves out the thread's latest turns, which is how
   * assistant-ui sends one. It is off by default, because a tab that is out of date sends the same request.
   */
  inferEdits?: boolean;
  /** Stops a turn when its last client disconnects, for a front end whose stop button does nothing else. */
  stopOnDisconnect?: boolean;
  /** Is given each turn as a promise, for a serverless host that would otherwise end it with the response. */
  waitUntil?(turn: Promise<void>): void;
  /** The limit on the new message, with its uploads in base64. Default: 10 MiB. */
  maxMessageBytes?: number;
  /** The limit on a whole request, with the earlier messages that are read and dropped. Default: 1 GiB. */
  maxBodyBytes?: number;
  /** How far a client may fall behind in reading before it is disconnected. Default: 8 MiB. */
  maxUnreadBytes?: number;
  /** Gets each failure whose details the client is not told. Default: `console.error`. */
  onError?(error: unknown): void;
}

/** The options of a handler, with every default filled in. */
export type HandlerSettings = Required<HandlerOptions>;

export const MIB: number = 2 ** 20;

const DEFAULTS: Omit<HandlerSettings, 'user'> = {
  protocol: 'ag-ui',
  showState: [],
  showTools: [],
  editableTools: [],
  mayApprove: () => true,
  uploads: ['image/*', 'audio/*', 'video/*', 'text/*', 'application/pdf', 'application/json'],
  inferEdits: false,
  stopOnDisconnect: false,
  waitUntil() {},
  maxMessageBytes: 10 * MIB,
  maxBodyBytes: 1024 * MIB,
  maxUnreadBytes: 8 * MIB,
  onError: (error) => console.error(error),
};

/** Refuses a mistake in the options, and fills in the defaults. */
export function settingsOf(options: HandlerOptions): HandlerSettings {
  demand(
    typeof options?.user === 'function',
    'createHandler needs `user`, which gives the id of the signed-in user: { user: (request) => … }.',
  );
  demandOptions(options, ['user', ...Object.keys(DEFAULTS)], 'createHandler');
  const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  const settings = { ...DEFAULTS, user: options.user, ...given };
  demand(['ag-ui', 'ai-sdk'].includes(settings.protocol), '`protocol` is "ag-ui" or "ai-sdk".');
  for (const list of ['showState', 'showTools', 'editableTools'] as const)
    demand(Array.isArray(settings[list]), `\`${list}\` is a list of names.`);
  demand(
    Array.isArray(settings.uploads) && settings.uploads.every((type) => /^[^\s/]+\/[^\s/]+$/.test(type)),
    '`uploads` is a list of media types, such as "image/*" and "application/pdf".',
  );
  for (const limit of ['maxMessageBytes', 'maxBodyBytes', 'maxUnreadBytes'] as const)
    demandCount(settings[limit], limit);
  return settings;
}
