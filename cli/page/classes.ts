/** The names whose conditions hold, as a `class` attribute. */
export function classes(conditions: Record<string, unknown>): string {
  return Object.keys(conditions)
    .filter((name) => conditions[name])
    .join(' ');
}
