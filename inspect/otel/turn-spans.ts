import type { AnyActorRef, AnyStateMachine, InspectionEvent } from 'xstate';
import { definitionOf, isMachine, nameOf } from '../../core/definition.ts';
import type { AgentError } from '../../core/error.ts';
import type { TurnEvent } from '../../core/event.ts';
import { isRecord } from '../../core/json.ts';
import type { ModelRequest } from '../../core/model.ts';
import type { Result } from '../../core/outcome.ts';
import type { Task } from '../../core/task.ts';
import type { TurnInfo } from '../../runner/observer.ts';
import { findPlace } from '../../turn/place.ts';
import type { BatchCall } from '../../turn/tool-results.ts';
import type { TaskCall } from '../../turn/turn.ts';
import { live, parentOf, pathOf } from '../../xstate/actors.ts';
import { isModelResponse, watched } from '../task-outcome.ts';
import { finishReasonOf, inputOf, machineSpan, modelSpan, outputOf, toolSpan, usageOf } from './conventions.ts';
import { OpenSpan, type Recording } from './open-span.ts';

/** One run of a machine. Its span starts with the first thing that happens in it, so a resumed run needs no start. */
interface Node {
  actor: AnyActorRef;
  machine: AnyStateMachine;
  up: Node | undefined;
  open?: OpenSpan;
  modelCall?: OpenSpan;
  /** The spans of its tool calls that have no result yet, by call id. */
  toolCalls?: Map<string, OpenSpan>;
}

/** The spans of one turn. Events do not say when a machine is stopped, so a span lives as long as its actor. */
export class TurnSpans {
  readonly #sessionId: string;
  readonly #recording: Recording;
  readonly #nodes = new Map<string, Node>();
  #root: Node | undefined;

  constructor({ sessionId }: TurnInfo, recording: Recording) {
    this.#sessionId = sessionId;
    this.#recording = recording;
  }

  inspect({ type, actorRef }: InspectionEvent): void {
    if (type !== '@xstate.actor') return;
    const actor = live(actorRef);
    if (!isMachine(actor.logic)) return;
    const parent = parentOf(actor);
    const node: Node = { actor, machine: actor.logic, up: parent && this.#nodes.get(pathOf(parent)) };
    this.#nodes.set(pathOf(actor), node);
    const root = this.#root;
    if (!root) {
      this.#root = node;
      this.#spanOf(node);
      return;
    }
    const over = (): void => {
      const { status, error, context } = actor.getSnapshot();
      // A turn that is over stops every actor, and only `end` knows whether that was for a pause.
      if (!node.open || findPlace(root.actor)?.turn.closed) return;
      if (status === 'error') node.open.fail('step_failed', error ?? context.error);
      if (status === 'done') node.open.status ??= 'answered';
      node.open.end();
    };
    actor.subscribe({ complete: over, error: over });
  }

  event(event: TurnEvent): void {
    const node = this.#nodes.get(event.path);
    if (!node) return;
    const open = this.#spanOf(node);
    switch (event.type) {
      case 'step-end':
        if (event.status === 'failed') open.fail('step_failed');
        else open.status = event.status;
        return;
      case 'model-skipped':
        open.set({ 'agentchart.skipped_by': event.by });
        open.span.addEvent('agentchart.model_skipped', { 'agentchart.skipped_by': event.by });
        return;
      case 'retry':
        open.span.addEvent('agentchart.retry', { 'error.type': event.error, 'agentchart.retry_in_ms': event.inMs });
        return;
      case 'transfer':
        open.span.addEvent('agentchart.transfer', { 'agentchart.transfer_to': event.to });
        return;
      case 'model-result':
        node.modelCall?.set(usageOf(event.usage ?? {}));
        if (node.modelCall) finish(node.modelCall, event.error);
        return;
      case 'tool-call': {
        const call = this.#toolCall(node, event.tool, event.callId);
        call.setContent(() => ({ 'gen_ai.tool.call.arguments': JSON.stringify(event.args) }));
        return;
      }
      case 'tool-result': {
        const call = this.#toolCall(node, event.tool, event.callId);
        node.toolCalls?.delete(event.callId);
        if (event.failed) finish(call, 'tool_failed', event.response.error);
        call.setContent(() => ({ 'gen_ai.tool.call.result': JSON.stringify(event.response) }));
        finish(call);
      }
    }
  }

  /** Runs a task with its span active. */
  around(run: () => unknown, task: Task, input: unknown, { path }: TaskCall): unknown {
    const node = this.#nodes.get(path);
    if (!node) return run();
    const parent = this.#spanOf(node);
    if (task.kind === 'model') {
      const request = input as ModelRequest;
      const open = new OpenSpan(this.#recording, modelSpan(task, request, this.#sessionId), parent);
      node.modelCall = open;
      open.setContent(() => inputOf(request));
      return watched(
        () => open.within(run),
        (response) => replied(open, response),
      );
    }
    if (task.kind === 'callback') {
      const open = new OpenSpan(this.#recording, { name: `callback ${task.name}`, attributes: {} }, parent);
      const failed = (error: unknown): void => finish(open, 'callback_failed', error);
      return watched(
        () => open.within(run),
        () => finish(open),
        failed,
      );
    }
    // A tool that needs no chart of its own is run by its agent, whose span is not the one for the call.
    const isRunByAgent = task.kind === 'tool' && !isToolCall(node) && isRecord(input);
    return (isRunByAgent ? this.#toolCall(node, task.name, String(input.callId)) : parent).within(run);
  }

  end(result: Result | undefined, error: AgentError | undefined): void {
    const open = this.#root?.open;
    if (!open) return;
    const { usage } = result ?? error?.result ?? {};
    open.set({
      'agentchart.model_calls': usage?.modelCalls,
      'agentchart.skipped_model_calls': usage?.skippedModelCalls,
      'agentchart.ended_by': result?.endedBy?.rule ?? result?.endedBy?.tool,
    });
    open.status = result?.status;
    if (error && error.code !== 'cancelled') open.fail(error.code, error);
    open.end(result?.status === 'paused' ? 'paused' : 'cancelled');
  }

  #spanOf(node: Node): OpenSpan {
    const { actor, machine, up } = node;
    if (up && isToolCall(node)) {
      const { name, id }: BatchCall = actor.getSnapshot().context.call;
      return this.#toolCall(up, name, id);
    }
    node.open ??= new OpenSpan(
      this.#recording,
      machineSpan(nameOf(machine), definitionOf(machine)?.kind ?? 'machine', this.#sessionId),
      up && this.#spanOf(up),
    );
    return node.open;
  }

  #toolCall(agent: Node, tool: string, id: string): OpenSpan {
    agent.toolCalls ??= new Map();
    const open = agent.toolCalls.get(id) ?? new OpenSpan(this.#recording, toolSpan(tool, id), this.#spanOf(agent));
    agent.toolCalls.set(id, open);
    return open;
  }
}

function isToolCall({ machine }: Node): boolean {
  return definitionOf(machine)?.kind === 'toolCall';
}

function finish(open: OpenSpan, errorType?: string, error?: unknown): void {
  if (errorType) open.fail(errorType, error);
  else open.status ??= 'done';
  open.end();
}

function replied(open: OpenSpan, response: unknown): void {
  if (!isModelResponse(response)) return;
  open.set({ 'gen_ai.response.finish_reasons': [finishReasonOf(response)] });
  open.setContent(() => outputOf(response));
}
