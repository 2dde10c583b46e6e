import { plainMessage } from '../../../callbacks/canned.ts';
import { asText } from '../../../core/message.ts';
import { groupsOf, largestFirst } from '../../lists.ts';
import { SECRET } from '../../recording/secrets.ts';
import { counted } from '../../wording.ts';
import { changedTurn, type Finder, savingOf } from '../finding.ts';
import { fixedReplyLines } from '../flow-facts.ts';
import { literal, quoted, type SuggestedLine, templateLiteral } from '../literals.ts';
import { answerOf, callsFrom, type PastCall } from '../past-call.ts';
import { estimateTokens } from '../tokens.ts';
import { type CallInContext, LONGEST_REPLY, paraphraseTest, wordsOf } from './paraphrase.ts';
import { codeOf, fill, fixedTextOf, type ReplyTemplate, slotsOf, templateOf } from './reply-template.ts';

/** A finding needs `uses` replies that restate a result, for `inputs` different requests, and they must be `share` of all. */
const LEAST = { uses: 3, inputs: 2, share: 0.8 };
/** The most tokens of fixed text in a template. */
const LONGEST_TEMPLATE = 30;
/** So many of the commonest wordings are tried. */
const WORDINGS = 3;

/** The first successful call of a tool in a run that went on. */
interface Use extends CallInContext {
  /** The model's call after the result. */
  next: PastCall;
  /** Its text, if it is an answer to this result alone. */
  reply?: string;
}

/** The tool and the agent that a remedy is for. */
interface Subject {
  tool: string;
  agent: string;
  /** The agent has run more than once in some turn. */
  runsAgain: boolean;
}

/** A way to answer without the model. `reply` gives nothing for a call that it leaves to the model. */
interface Remedy {
  lines: SuggestedLine[];
  reply(use: Use): string | undefined;
}

function usesIn(run: readonly PastCall[]): Use[] {
  const uses = new Map<string, Use>();
  for (const { calls, responses, next } of run) {
    for (const [at, { name: tool, response }] of responses.entries()) {
      if (!next || 'error' in response || uses.has(tool)) continue;
      const result = Object.keys(response).join() === 'output' ? (response.output ?? '') : response;
      // A reply to several results is about all of them.
      const reply = next.gave === 'answer' && responses.length === 1 ? next.text : undefined;
      uses.set(tool, { tool, message: next.turn.message, args: calls[at]?.args, result, next, reply });
    }
  }
  return [...uses.values()];
}

function endsWithResult(tool: string): Remedy {
  return {
    lines: [{ where: `to the tool ${literal(tool)}`, code: "ends: 'agent'" }],
    reply: ({ result }) => asText(result),
  };
}

function endsWithText(tool: string, agent: string, text: string): Remedy {
  const key = `${tool.replace(/\W|^(?=\d)/g, '_')}_done`;
  const lines = [
    { where: `to the tool ${literal(tool)}`, code: `sets: { ${key}: true }` },
    {
      where: `to the agent ${literal(agent)}`,
      code: `beforeModel: [finishWhen(${literal(key)}, { reply: ${literal(text)} })]`,
    },
  ];
  return { lines, reply: () => text };
}

function endsWithTemplate(tool: string, agent: string, template: ReplyTemplate): Remedy {
  const slots = slotsOf(template);
  const facts = [...new Set(slots.map(([root]) => root))];
  const conditions = [`tool === ${literal(tool)}`, ...new Set(slots.map((slot) => `${codeOf(slot)} != null`))];
  const text = templateLiteral(template.map((piece) => (typeof piece === 'string' ? piece : { code: codeOf(piece) })));
  const reply = slots.length ? `({ ${facts.join(', ')} }) => ${text}` : text;
  const options = `name: ${literal(`after ${tool}`)}, when: ({ ${['tool', ...facts].join(', ')} }) => ${conditions.join(' && ')}, reply: ${reply}`;
  return {
    lines: [{ where: `to the agent ${literal(agent)}`, code: `afterTool: [rule({ ${options} })]` }],
    reply: (use) => fill(template, use),
  };
}

function isEnough(uses: readonly Use[]): boolean {
  const inputs = new Set(uses.map(({ message, args }) => JSON.stringify([message, args])));
  return uses.length >= LEAST.uses && inputs.size >= LEAST.inputs;
}

function isResultItself({ reply, result }: Use): boolean {
  return reply !== undefined && plainMessage(reply) === plainMessage(asText(result));
}

/** The remedies worth trying, the simplest first. */
function remediesFor({ tool, agent, runsAgain }: Subject, uses: readonly Use[]): Remedy[] {
  const short = uses.filter(({ reply }) => reply && reply.length <= LONGEST_REPLY && !reply.includes(SECRET));
  const byWord = Map.groupBy(
    short.flatMap(({ reply = '' }) => [...wordsOf(reply)]),
    (word) => word,
  );
  // A word that few replies have may be about one user, and must not become part of everyone's answer.
  const isCommon = ({ length }: readonly unknown[] = []): boolean => length >= Math.max(2, short.length / 3);
  const commonest = (templateFor: (use: Use) => ReplyTemplate): ReplyTemplate[] =>
    largestFirst(short, (use) => JSON.stringify(templateFor(use)))
      .values()
      .flatMap(([json, alike]): ReplyTemplate[] => {
        const template: ReplyTemplate = JSON.parse(json);
        const text = fixedTextOf(template, ' ');
        if (estimateTokens(text) > LONGEST_TEMPLATE) return [];
        return isCommon(alike) || [...wordsOf(text)].every((word) => isCommon(byWord.get(word))) ? [template] : [];
      })
      .take(WORDINGS)
      .toArray();
  // The flag of `finishWhen` stays set for the turn, so it would also skip the agent's later runs.
  const saying = (text: string): Remedy =>
    runsAgain ? endsWithTemplate(tool, agent, [text]) : endsWithText(tool, agent, text);
  const isProse = uses.every(({ result }) => typeof result === 'string' && wordsOf(result).size > 1);
  return [
    ...(isProse || uses.some(isResultItself) ? [endsWithResult(tool)] : []),
    ...commonest(({ reply = '' }) => [reply]).map((template) => saying(fixedTextOf(template))),
    ...commonest((use) => templateOf(use.reply ?? '', use))
      .filter((template) => slotsOf(template).length)
      .map((template) => endsWithTemplate(tool, agent, template)),
    saying('Done.'),
    endsWithResult(tool),
  ];
}

/** Of the remedies that say what the model said, the one that most often has its very words. */
function bestRemedy(subject: Subject, uses: readonly Use[]) {
  const paraphrased = new Map(
    uses.flatMap((use) => {
      if (!use.reply) return [];
      const isParaphrase = paraphraseTest(use);
      return isParaphrase(use.reply) ? [[use, isParaphrase]] : [];
    }),
  );
  const tried = remediesFor(subject, uses).flatMap((remedy) => {
    const ended = uses.filter((use) => remedy.reply(use) !== undefined);
    const exact = ended.filter((use) => remedy.reply(use) === use.reply);
    const restated = uses.filter((use) => {
      const reply = remedy.reply(use);
      if (reply === undefined) return false;
      const isResult = reply === asText(use.result);
      if (reply === use.reply || (isResult && isResultItself(use))) return true;
      return isResult ? paraphrased.has(use) : paraphrased.get(use)?.(reply);
    });
    // One reply that is the result, word for word, is evidence enough.
    const isPlain = restated.some((use) => isResultItself(use) && remedy.reply(use) === asText(use.result));
    const [example] = restated;
    if (!example || !(isPlain || isEnough(restated)) || restated.length < LEAST.share * ended.length) return [];
    return { remedy, ended, restated, example, matches: isPlain || isEnough(exact) ? exact.length : 0 };
  });
  return tried.sort((a, b) => b.matches - a.matches)[0];
}

/** A call after a tool whose reply says nothing that code could not have said. */
export const restatedResult: Finder = (calls, { agent, agents, all }) => {
  const moreLines = fixedReplyLines(agent, agents);
  if (!moreLines) return [];
  const firsts = calls.filter((call) => !call.previous);
  const runsAgain = new Set(firsts.map(({ turn }) => turn)).size < firsts.length;
  const uses = firsts.flatMap((call) => usesIn(callsFrom(call)));
  return [...groupsOf(uses, ({ tool }) => tool)].flatMap(([tool, group]) => {
    const best = bestRemedy({ tool, agent, runsAgain }, group);
    if (!best) return [];
    const { remedy, ended, restated, example } = best;
    const isShared = [...all].some(
      ([other, own]) => other !== agent && own.some((call) => call.calls.some(({ name }) => name === tool)),
    );
    return {
      kind: 'restated-result',
      title: `${quoted(agent)} calls its model only to restate the result of ${quoted(tool)}.`,
      evidence: [
        `The reply added nothing after ${restated.length} of ${counted(ended.length, 'result')}.`,
        `For example, ${quoted(asText(example.result))} became ${quoted(example.reply ?? '')}.`,
        ...(isShared ? ['Another agent has a tool of that name, so change only a copy of it.'] : []),
      ],
      lines: [...remedy.lines, ...moreLines],
      saving: savingOf(ended.flatMap(({ next }) => callsFrom(next))),
      changedTurns: ended.flatMap((use) => {
        const [was, wouldBe] = [answerOf(callsFrom(use.next)), remedy.reply(use)];
        return was === wouldBe ? [] : changedTurn(use.next.turn, was, wouldBe);
      }),
    };
  });
};
