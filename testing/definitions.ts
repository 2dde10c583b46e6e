import type { Definition } from '../core/definition.ts';
import type { AgentOptions } from '../machines/agent/options.ts';
import type { FanOutOptions } from '../machines/fan-out.ts';
import type { RouterOptions } from '../machines/router.ts';
import type { Tool } from '../tools/tool.ts';

/** What the builder of each kind of machine is given. */
interface OptionsByKind {
  agent: AgentOptions;
  decide: AgentOptions;
  fanOut: FanOutOptions;
  router: RouterOptions;
  toolCall: Tool;
}

/** Whether a machine is of this kind, which gives its options their type. */
export function isKind<K extends keyof OptionsByKind>(
  definition: Definition | undefined,
  kind: K,
): definition is Definition & { kind: K; options: OptionsByKind[K] } {
  return definition?.kind === kind;
}
