export type State = Readonly<Record<string, unknown>>;
