import type { ToolOptions } from '../tool.ts';

/** A server that is started as a child process, and spoken to over stdio. */
export interface StdioServer {
  /** The program alone. No shell reads it. */
  command: string;
  args?: readonly string[];
  /** Added to the few variables that it inherits, such as `PATH` and `HOME`. */
  env?: Readonly<Record<string, string>>;
  cwd?: string;
}

/** A server that speaks streamable HTTP. */
export interface HttpServer {
  url: string | URL;
  headers?: Readonly<Record<string, string>>;
}

/** Options of `tool()`, which take the place of what the server says. */
export type McpToolSettings = Partial<Omit<ToolOptions<Record<string, unknown>>, 'execute'>>;

/** Tools are named here as the server names them. A name that it does not have is an error. */
export interface Selection {
  only?: readonly string[];
  except?: readonly string[];
  /** Put before each name, to tell the tools of several servers apart. */
  prefix?: string;
  /** By tool. Those under `'*'` apply to every tool, unless its own say otherwise. */
  settings?: Readonly<Record<string, McpToolSettings>>;
}

/** A server, and which of its tools to take. */
export type McpOptions = (StdioServer | HttpServer) & Selection;
