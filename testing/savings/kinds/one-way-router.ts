import { TRANSFER_TOOL } from '../../../tools/transfer.ts';
import { largestFirst } from '../../lists.ts';
import { counted } from '../../wording.ts';
import { changedTurn, type Finder, savingOf } from '../finding.ts';
import { literal, quoted } from '../literals.ts';
import { answerOf, callsFrom, type PastCall, routerOf } from '../past-call.ts';

const LEAST = { runs: 5, share: 0.9, messages: 2 };

/** The route that a run chose, or the agent that it handed over to without doing anything else. */
function destinationOf(run: readonly PastCall[]): string | undefined {
  const last = run.at(-1);
  if (last?.gave === 'choice') return last.text;
  const [call, other] = last?.calls ?? [];
  return run.length === 1 && call?.name === TRANSFER_TOOL && !other ? String(call.args?.agentName) : undefined;
}

/** A router, or an agent that only transfers, whose model nearly always makes the same choice. */
export const oneWayRouter: Finder = (calls, { agent, all }) => {
  const runs = calls.filter((call) => !call.previous).map(callsFrom);
  const [[destination, alike] = ['', []]] = largestFirst(runs, destinationOf);
  const messages = new Set(alike.map(([first]) => first?.turn.message));
  if (alike.length < Math.max(LEAST.runs, LEAST.share * runs.length) || messages.size < LEAST.messages) return [];
  const router = routerOf(calls);
  // An agent that hands the conversation back would be sent it again at once.
  if (!router && all.get(destination)?.some((call) => call.calls.some(({ name }) => name === TRANSFER_TOOL))) return [];
  const transfer = `{ name: ${literal(TRANSFER_TOOL)}, args: { agentName: ${literal(destination)} } }`;
  return [
    {
      kind: 'one-way-router',
      title: `${quoted(router ?? agent)} asks a model, and goes to ${quoted(destination)} ${alike.length < runs.length ? 'nearly ' : ''}every time.`,
      evidence: [
        `It went there in ${alike.length} of ${counted(runs.length, 'run')}, for ${messages.size} different messages.`,
      ],
      lines: router
        ? [
            {
              where: `to the router ${literal(router)}, in place of its model and instruction`,
              code: `route: () => ${literal(destination)}`,
            },
          ]
        : [
            {
              where: `to the agent ${literal(agent)}, after its other rules`,
              code: `beforeModel: [() => ({ calls: [${transfer}] })]`,
            },
            { where: `to the agent ${literal(destination)}`, code: 'transferTo: []' },
          ],
      saving: savingOf(calls),
      changedTurns: runs
        .filter((run) => destinationOf(run) !== destination)
        .map((run) => changedTurn(run[0].turn, destinationOf(run) ?? answerOf(run), destination)),
    },
  ];
};
