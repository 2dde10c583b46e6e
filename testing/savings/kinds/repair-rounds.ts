import { groupsOf, largestFirst } from '../../lists.ts';
import { counted } from '../../wording.ts';
import { type Finder, savingOf } from '../finding.ts';
import { literal, quoted, type SuggestedLine } from '../literals.ts';
import type { PastCall } from '../past-call.ts';

const LEAST = { repairs: 2, share: 0.1 };
const INVALID_ARGUMENTS = /^Invalid arguments for "[^"]*": (.*?)\.?$/s;
const LONGEST_PROBLEM = 300;

/** A reply that went back to the model. */
interface Mistake {
  /** The call that was made to put it right. */
  repair: PastCall;
  /** `output`, `unknown tool`, or `tool` and its name. */
  subject: string;
  tool?: string;
  problem?: string;
}

/** A batch in which some call was right needs the next model call anyway, so it is no mistake here. */
function mistakeIn(call: PastCall): Mistake | undefined {
  const repair = call.next;
  if (!repair) return undefined;
  if (call.gave === 'invalid') return { repair, subject: 'output', problem: call.problem };
  const mistakes = call.responses.map(({ name: tool, response: { error } }): Mistake | undefined => {
    if (typeof error !== 'string') return undefined;
    if (error.startsWith('There is no tool "')) return { repair, subject: 'unknown tool', problem: tool };
    const problem = INVALID_ARGUMENTS.exec(error)?.[1];
    return problem === undefined ? undefined : { repair, subject: `tool ${tool}`, tool, problem };
  });
  return mistakes.every(Boolean) ? mistakes[0] : undefined;
}

function adviceFor(agent: string, { subject, tool }: Mistake, problem?: string): { what: string; line: SuggestedLine } {
  const rule = problem ? ` Avoid this mistake: ${problem.slice(0, LONGEST_PROBLEM)}.` : '';
  if (tool) {
    const code = `.describe(${literal(rule.trim())})`;
    return {
      what: `arguments of ${quoted(tool)}`,
      line: { where: `to the parameters of the tool ${literal(tool)}`, code },
    };
  }
  if (subject === 'output') {
    const code = `.describe(${literal(`Give JSON that fits this schema exactly, and nothing else.${rule}`)})`;
    return { what: 'answers', line: { where: `to the outputSchema of the agent ${literal(agent)}`, code } };
  }
  const code = `+ ' Call only the tools that you are given.'`;
  return { what: 'names of tools', line: { where: `to the instruction of the agent ${literal(agent)}`, code } };
}

/** Calls that were made only to put right the reply before them. */
export const repairRounds: Finder = (calls, { agent }) => {
  const mistakes = calls.flatMap((call) => mistakeIn(call) ?? []);
  const byTool = groupsOf(calls, (call) => call.calls[0]?.name);
  const runs = calls.filter((call) => !call.previous).length;
  return [...groupsOf(mistakes, ({ subject }) => subject).values()].flatMap((group) => {
    const [first] = group;
    const chances = first.tool ? (byTool.get(first.tool)?.length ?? 0) : runs;
    if (group.length < Math.max(LEAST.repairs, LEAST.share * chances)) return [];
    const [[problem, alike] = [undefined, []]] = largestFirst(group, (mistake) => mistake.problem);
    const { what, line } = adviceFor(agent, first, problem);
    return {
      kind: 'repair-rounds',
      title: `${quoted(agent)} pays for further calls to put right its model's ${what}.`,
      evidence: [
        `${counted(group.length, 'call')} in its ${counted(runs, 'run')} only put a mistake right.`,
        ...(problem ? [`The commonest, ${alike.length} of them: ${quoted(problem)}.`] : []),
        'The saving holds as far as the model heeds the line.',
      ],
      lines: [line],
      saving: savingOf(group.map(({ repair }) => repair)),
      changedTurns: [],
    };
  });
};
