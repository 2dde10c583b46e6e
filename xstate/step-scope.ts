import type { AnyActorScope } from 'xstate';

// In each microstep XState sets `scope.actionExecutor` to a new function, which notes the step's actions for
// `getMicrosteps` and passes them on. V8 puts a function that is written into a property straight into its old
// generation. Until the next full collection that function keeps the actor and its whole turn alive, and copying such
// dead turns takes a quarter of the time of a run. test/xstate/step-scope.test.ts checks what is assumed here.

type Executor = AnyActorScope['actionExecutor'];

/** An actor's scope for one step of its machine. The function that XState makes for it cannot lead back to the actor. */
export class StepScope implements AnyActorScope {
  readonly self: AnyActorScope['self'];
  readonly id: string;
  readonly sessionId: string;
  readonly system: AnyActorScope['system'];
  readonly logger: AnyActorScope['logger'];
  readonly defer: AnyActorScope['defer'];
  readonly emit: AnyActorScope['emit'];
  readonly stopChild: AnyActorScope['stopChild'];
  readonly #scope: AnyActorScope;

  constructor(scope: AnyActorScope) {
    this.self = scope.self;
    this.id = scope.id;
    this.sessionId = scope.sessionId;
    this.system = scope.system;
    this.logger = scope.logger;
    this.defer = scope.defer;
    this.emit = scope.emit;
    this.stopChild = scope.stopChild;
    this.#scope = scope;
  }

  /** It is one function for all scopes. XState calls it as a method. */
  get actionExecutor(): Executor {
    return this.#execute;
  }

  /** Nothing reads the notes of a step that is taken in this scope, so the function that takes them is dropped. */
  set actionExecutor(_: Executor) {}

  #execute(action: Parameters<Executor>[0]): void {
    this.#scope.actionExecutor(action);
  }
}
