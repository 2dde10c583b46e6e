import type { Pending } from '../../core/outcome.ts';

/** Who is asking, and what they may see and decide. */
export interface HandlerOptions {
  /** The id of the signed-in user who sent the request. With nothing, the request is refused with 401. */
  user(request: Request): string | null | undefined | Promise<string | null | undefined>;
  /** The state keys that the client is sent. Default: none. */
  showState?: readonly string[];
  /** The tools whose arguments and results the client is sent. Of the rest it learns only that they ran. */
  showTools?: readonly string[];
  /** The tools whose arguments the user may change when approving a call. Default: none. */
  editableTools?: readonly string[];
  /** Whether this user may approve a call on their own thread. Default: yes. Denying is always allowed. */
  mayApprove?(pending: Exclude<Pending, { kind: 'input' }>, userId: string): boolean | Promise<boolean>;
  /** Default 10 MiB. A larger body is refused with 413. */
  maxBodyBytes?: number;
  /** How far a client may fall behind in reading before it is cut off and its turn is cancelled. Default 8 MiB. */
  maxUnreadBytes?: number;
  /** Gets each failure whose details the client is not told. Default: `console.error`. */
  onError?(error: unknown): void;
}
