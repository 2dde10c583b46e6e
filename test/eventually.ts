import { vi } from 'vitest';

/** Waits for `check` to pass. Vitest's own limit of a second is too short for a busy machine. */
export const eventually = (check: () => unknown) => vi.waitFor(check, { timeout: 15_000 });
