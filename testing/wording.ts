// How reports write values, amounts and counts.

const MAX_SHOWN = 600;

/** A value as one line of JSON, cut short if it is long. */
export function shown(value: unknown, length: number = MAX_SHOWN): string {
  const json = JSON.stringify(value) ?? '(nothing)';
  return json.length > length ? `${json.slice(0, length).replace(/[\ud800-\udbff]$/, '')}…` : json;
}

/** Dollars, to three significant digits below one dollar, where a single run usually is. */
export function dollars(amount: number): string {
  const digits = amount >= 1 ? { maximumFractionDigits: 2 } : { maximumSignificantDigits: 3 };
  return amount.toLocaleString('en-US', { style: 'currency', currency: 'USD', ...digits });
}

export function duration(ms: number): string {
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

/** Rounds down to two places, so that a score just under its threshold is not shown as reaching it. */
export function decimal(value: number): string {
  return String(Math.floor(value * 100 + 1e-9) / 100);
}

/** Such as `1 call` or `1,200 calls`. */
export function counted(count: number, noun: string): string {
  const whole = Math.round(count);
  return `${whole.toLocaleString('en')} ${noun}${whole === 1 ? '' : 's'}`;
}

export function indented(text: string): string {
  return text.replace(/^/gm, '  ');
}
