import { plainMessage } from '../../../callbacks/canned.ts';
import { groupsOf, largestFirst } from '../../lists.ts';
import { SECRET } from '../../recording/secrets.ts';
import { counted } from '../../wording.ts';
import { changedTurn, type Finder, savingOf } from '../finding.ts';
import { fixedReplyLines } from '../flow-facts.ts';
import { literal, quoted } from '../literals.ts';
import { answerOf, callsFrom } from '../past-call.ts';

const LEAST = { runs: 3, share: 0.8 };
/** A longer message does not fit in a suggested line. The finding of repeated requests suggests `cache()` for it. */
const LONGEST_MESSAGE = 200;

/** A message that the model nearly always answers in the same words, with no tool. */
export const fixedAnswer: Finder = (calls, { agent, agents }) => {
  const moreLines = fixedReplyLines(agent, agents);
  if (!moreLines) return [];
  const firsts = calls.filter(
    ({ previous, isItem, turn }) => !previous && !isItem && turn.message.length <= LONGEST_MESSAGE,
  );
  const users = new Set(calls.map(({ turn }) => turn.userId));
  return [...groupsOf(firsts, ({ turn }) => plainMessage(turn.message) || undefined).values()].flatMap((group) => {
    const [[, alike] = []] = largestFirst(group, ({ gave, text, turn }) =>
      gave === 'answer' && !turn.hasFiles ? plainMessage(text) : undefined,
    );
    if (!alike) return [];
    const turns = new Set(alike.map(({ turn }) => turn));
    if (turns.size < LEAST.runs || alike.length < LEAST.share * group.length) return [];
    const [[reply] = ['']] = largestFirst(alike, ({ text }) => text);
    const { message } = alike[0].turn;
    // What only one user was told may be about that user, and must not become everyone's answer.
    const isPersonal = users.size > 1 && new Set(alike.map(({ turn }) => turn.userId)).size === 1;
    if (!reply || isPersonal || (message + reply).includes(SECRET)) return [];
    const runs = group.map(callsFrom);
    return {
      kind: 'fixed-answer',
      title: `${quoted(agent)} asks its model about ${quoted(message)}, and gets one answer.`,
      evidence: [`The answer was ${quoted(reply)} in ${alike.length} of ${counted(group.length, 'run')}.`],
      lines: [
        {
          where: `to the agent ${literal(agent)}, after its guardrails`,
          code: `beforeModel: [canned(${literal(message)}, { reply: ${literal(reply)} })]`,
        },
        ...moreLines,
      ],
      saving: savingOf(runs.flat()),
      changedTurns: runs
        .filter((run) => answerOf(run) !== reply)
        .map((run) => changedTurn(run[0].turn, answerOf(run), reply)),
    };
  });
};
