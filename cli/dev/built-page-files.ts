import { readdirSync, readFileSync } from 'node:fs';

/** The page's files by name, as the build left them beside the command. */
export function pageFiles(): Promise<Map<string, string>> {
  const folder = new URL('./page/', import.meta.url);
  return Promise.resolve(
    new Map(readdirSync(folder).map((name) => [name, readFileSync(new URL(name, folder), 'utf8')])),
  );
}
