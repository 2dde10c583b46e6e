import type { Attributes, Context, Span, SpanKind, Tracer } from '@opentelemetry/api';
import { AgentError, messageOf } from '../../core/error.ts';
import { contained } from '../../runner/observer.ts';
import { api } from './api.ts';

/** What all spans of an observer share. */
export interface Recording {
  tracer: Tracer;
  content: boolean;
}

/** What is known of a span when it starts. */
export interface SpanStart {
  name: string;
  attributes: Attributes;
  kind?: SpanKind;
}

/** A span that ends once, and never before the spans below it. */
export class OpenSpan {
  readonly span: Span;
  /** How its work came out, once that is known. */
  status: string | undefined;
  readonly #context: Context;
  readonly #recording: Recording;
  readonly #parent: OpenSpan | undefined;
  readonly #children = new Set<OpenSpan>();
  #isOver = false;

  constructor(recording: Recording, { name, ...options }: SpanStart, parent?: OpenSpan) {
    const around = parent ? parent.#context : api.context.active();
    this.span = recording.tracer.startSpan(name, options, around);
    this.#context = api.trace.setSpan(around, this.span);
    this.#recording = recording;
    this.#parent = parent;
    if (parent) parent.#children.add(this);
  }

  /** Calls `run` so that any span that it starts is a child of this one. */
  within<T>(run: () => T): T {
    return api.context.with(this.#context, run);
  }

  set(attributes: Attributes): void {
    if (!this.#isOver) this.span.setAttributes(attributes);
  }

  /** Sets attributes that hold messages or tool data, if the observer was asked to record those. */
  setContent(attributes: () => Attributes): void {
    if (this.#recording.content && this.span.isRecording()) this.set(attributes());
  }

  /** An error's message counts as content: it may quote anything. */
  fail(type: string, error?: unknown): void {
    if (this.#isOver) return;
    this.status = 'failed';
    const message = this.#recording.content && error !== undefined ? messageOf(error) : undefined;
    this.set({ 'error.type': error instanceof AgentError ? error.code : type });
    this.span.setStatus({ code: api.SpanStatusCode.ERROR, message });
  }

  /** Ends this span and those below it. Any that has no status yet gets `unfinished`. */
  end(unfinished: 'cancelled' | 'paused' = 'cancelled'): void {
    if (this.#isOver) return;
    for (const child of this.#children) child.end(unfinished);
    this.set({ 'agentchart.status': this.status ?? unfinished });
    this.#isOver = true;
    // This runs the app's span processors. If one threw inside a promise or a subscription, nothing would catch it.
    contained(() => this.span.end());
    if (this.#parent) this.#parent.#children.delete(this);
  }
}
