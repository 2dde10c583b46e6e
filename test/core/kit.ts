import { agent, type Content, tool } from 'agentchart';
import { scriptedModel } from 'agentchart/testing';
import { expect } from 'vitest';

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** A reply that calls tools: `calls('a', ['b', { x: 1 }])`. */
export const calls = (...list) => ({
  calls: list.map((call) => (Array.isArray(call) ? { name: call[0], args: call[1] } : { name: call })),
});

export const isToolResponse = (request) => request.contents.at(-1).parts.some((part) => part.functionResponse);

/** The responses at the end of a request. */
export const responsesOf = (request) => request.contents.at(-1).parts.map((part) => part.functionResponse.response);

export const textsOf = (contents) => contents.map(({ parts }) => parts.map((part) => part.text ?? '').join(''));

/** A tool that counts its runs. */
export function counted(name, execute = () => 'ok', options = {}) {
  const runs = [];
  const counting = (args, context) => {
    runs.push(args);
    return execute(args, context);
  };
  return Object.assign(tool({ name, description: name, execute: counting, ...options }), { runs });
}

/** An agent that answers with its name, with its model attached. */
export function says(name, options = {}) {
  const model = scriptedModel(() => `${name} done`);
  return Object.assign(agent({ name, model, ...options }), { model });
}

/** An agent that calls all its tools in one batch, and then answers. */
export function uses(name, tools, options = {}) {
  const model = scriptedModel((request) =>
    isToolResponse(request) ? `${name} done` : calls(...tools.map((one) => one.name)),
  );
  return Object.assign(agent({ name, model, tools, ...options }), { model });
}

export async function collect(events) {
  const all = [];
  for await (const event of events) all.push(event);
  return all;
}

export const streamedText = (events) =>
  events.flatMap((event) => (event.type === 'text-delta' ? event.text : [])).join('');

export const failure = (promise) =>
  promise.then(
    (result) => expect.unreachable(`resolved with ${JSON.stringify(result)}`),
    (error) => error,
  );

/** Each call is followed by its response, in order, and nothing else holds a response. */
export function expectPaired(contents: readonly Content[]) {
  let open = [];
  for (const { parts } of contents) {
    expect(parts.length).toBeGreaterThan(0);
    const responses = parts.flatMap(({ functionResponse: one }) => (one ? [[one.id, one.name]] : []));
    expect(responses).toEqual(open);
    if (open.length) expect(parts).toHaveLength(open.length);
    open = parts.flatMap(({ functionCall: one }) => (one ? [[one.id, one.name]] : []));
  }
  expect(open).toEqual([]);
}

/** What a provider asks of a request. */
export function expectValidRequest({ contents }) {
  expectPaired(contents);
  expect(contents.map(({ role }) => role[0]).join('')).toMatch(/^u+(mu+)*$/);
}

/** A view of `store` for a process that dies: after `die()`, or after `writes` writes, nothing of it is saved. */
export function dyingStore(store, writes = Number.POSITIVE_INFINITY) {
  let left = writes;
  return {
    ...store,
    write: (change) => (left-- > 0 ? store.write(change) : Promise.reject(new Error('the process is dead'))),
    die() {
      left = 0;
    },
  };
}
