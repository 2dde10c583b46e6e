// Users' pure functions run on what is known, and are watched to learn whether they needed anything else.

/** Stands for any value: a model's text, a tool's result, the state. */
export const UNKNOWN: object = Object.freeze({ toJSON: () => '\0' });

/** Spread into an object whose other keys may be anything. */
export const OPEN: object = { '...': UNKNOWN };

/** A guard, assignment, input or output. */
export type Pure = (args: never, params: never) => unknown;

const IMPURE = /random|\bDate\b|\bperformance\b/i;
const BRANCHES = /(?<!\?)\?(?![.?])|\b(?:if|switch|typeof|instanceof)\b|[<!]|==|&&|[^=]>|=>.*=>/s;
const HEADER = /^[\w$\s*]*\(/;
/** `String` is watched, as a template is. */
const CALLS = /[\w$)\].](?<![^\w$.]String)\s*\(/g;
const CONSTANT = /^\(\s*\)\s*=>\s*(?:(true|!0)|false|!1)$/;
const MAX_UNKNOWNS = 1000;

/** The answer of `() => true` and of `() => false`. */
export function constantOf(predicate: unknown): boolean | undefined {
  const match = CONSTANT.exec(String(predicate));
  return match ? match[1] !== undefined : undefined;
}

/** What a guard answers, or nothing if it may go either way. One that reads no argument reads something else. */
export function judge(guard: Pure, args: object, params?: unknown): boolean | undefined {
  const { value, reads, unknowns, failed } = watch(guard, args, params);
  return failed || unknowns || !reads ? constantOf(guard) : Boolean(value);
}

/** What a function returns. Unknown values that it merely passes on stay where it put them; any other use spoils all. */
export function derive(pure: unknown, args: object, params?: unknown): unknown {
  if (typeof pure !== 'function') return known(pure, new Map());
  const watched = watch(pure as Pure, args, params);
  const { value, unknowns, used, failed } = watched;
  return failed || used || (unknowns && mayCompare(String(pure), watched)) ? UNKNOWN : value;
}

/** A comparison cannot be watched. It may be in the source, or in anything that is called but an unknown's own method. */
function mayCompare(source: string, { calls }: Watched): boolean {
  return BRANCHES.test(source) || (source.replace(HEADER, '').match(CALLS)?.length ?? 0) > calls;
}

interface Watched {
  value: unknown;
  reads: number;
  unknowns: number;
  /** How often it called something unknown. */
  calls: number;
  /** It read an unknown value that is not in what it returned. */
  used: boolean;
  failed: boolean;
}

function watch(pure: Pure, args: object, params: unknown): Watched {
  const failed = IMPURE.test(String(pure));
  const watched: Watched = { value: UNKNOWN, reads: 0, unknowns: 0, calls: 0, used: false, failed };
  const loose = new Map<unknown, string>();
  const views = new Map<unknown, object>();
  const refuse = (): never => {
    throw UNKNOWN;
  };
  const token = (): object => {
    const mark = `\0${watched.unknowns++}\0`;
    const further = (): object => {
      loose.delete(self);
      return watched.unknowns > MAX_UNKNOWNS ? refuse() : token();
    };
    // Its text is another unknown, which has to be passed on too.
    const asText = (hint: string): string => (hint === 'string' ? (loose.get(further()) as string) : refuse());
    const apply = (): object => {
      watched.calls++;
      return further();
    };
    const get = (_: unknown, key: PropertyKey): unknown =>
      key === Symbol.toPrimitive ? asText : typeof key === 'symbol' ? refuse() : further();
    const self: object = new Proxy(() => {}, { get, apply, has: refuse, ownKeys: refuse });
    loose.set(self, mark);
    return self;
  };
  const view = (value: unknown): unknown => {
    if (value === UNKNOWN) return token();
    if (!isPlain(value)) return value;
    const handler: ProxyHandler<Record<PropertyKey, unknown>> = {
      get(target, key) {
        watched.reads++;
        return view(key in target || typeof key === 'symbol' ? target[key] : target['...']);
      },
      set: refuse,
      has: (target, key) => key in target || ('...' in target && refuse()),
    };
    if (!views.has(value)) views.set(value, new Proxy(Array.isArray(value) ? [...value] : { ...value }, handler));
    return views.get(value);
  };
  try {
    watched.value = known(pure(view(args) as never, view(params) as never), loose);
  } catch {
    watched.failed = true;
  }
  watched.used = loose.size > 0;
  return watched;
}

/** A copy as plain data, in which all else is unknown. It takes the unknowns that it finds out of `loose`. */
function known(value: unknown, loose: Map<unknown, string>): unknown {
  if (typeof value === 'string' && value.includes('\0')) {
    for (const [token, mark] of loose) if (value.includes(mark)) loose.delete(token);
    return UNKNOWN;
  }
  if (Object(value) !== value && typeof value !== 'bigint' && typeof value !== 'symbol') return value;
  if (loose.delete(value) || !isPlain(value)) return UNKNOWN;
  if (Array.isArray(value)) return value.map((item) => known(item, loose));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, known(item, loose)]));
}

function isPlain(value: unknown): value is object {
  if (typeof value !== 'object' || !value || value === UNKNOWN) return false;
  return Array.isArray(value) || Object.getPrototypeOf(value) === Object.prototype;
}
