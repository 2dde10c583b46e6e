import { request } from 'node:http';

/** The status of a GET with headers that `fetch` does not let a caller set. */
export function statusOf(url: string, headers: Record<string, string> = {}) {
  return new Promise<number | undefined>((resolve, reject) => {
    request(url, { headers }, (response) => resolve(response.destroy().statusCode))
      .on('error', reject)
      .end();
  });
}
