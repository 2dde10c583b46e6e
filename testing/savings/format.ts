import { counted, dollars } from '../wording.ts';
import type { ChangedTurn, Finding, Saving } from './finding.ts';
import { quoted } from './literals.ts';

export interface SavingsReport {
  /** What the calls that were read came to. */
  spent: Saving;
  /** The largest saving first: by money, and then those without a price, by tokens. Empty for a lean flow. */
  findings: Finding[];
}

const TURNS_SHOWN = 5;

/** The findings as text for a terminal. It is empty when there are none. */
export function formatSavings({ spent, findings }: SavingsReport): string {
  if (!findings.length) return '';
  return [`Read ${amountOf(spent)}.`, ...findings.map(formatFinding)].join('\n\n');
}

function formatFinding({ kind, title, evidence, lines, saving, changedTurns }: Finding, index: number): string {
  const unseen = changedTurns.length - TURNS_SHOWN;
  const details = [
    ...evidence,
    `Would have ${kind === 'changing-prefix' ? 'read from the cache' : 'saved'}: ${amountOf(saving)}.`,
    ...lines.flatMap(({ where, code }) => [`Add ${where}:`, `  ${code}`]),
    changedTurns.length
      ? `${counted(changedTurns.length, 'answer')} would have changed:`
      : 'No answer would have changed.',
    ...changedTurns.slice(0, TURNS_SHOWN).map(formatTurn),
    ...(unseen > 0 ? [`  and ${unseen} more`] : []),
  ];
  return [`${index + 1}. ${title}`, ...details].join('\n   ');
}

function formatTurn({ source, turn, message, was, wouldBe }: ChangedTurn): string {
  const change = wouldBe === undefined ? `was ${quoted(was)}` : `${quoted(was)} becomes ${quoted(wouldBe)}`;
  return `  ${quoted(source)}, turn ${turn}, ${quoted(message)}: ${change}`;
}

function amountOf({ modelCalls, tokens, cost, isEstimate }: Saving): string {
  const about = isEstimate ? 'about ' : '';
  return [
    ...(modelCalls ? [counted(modelCalls, 'model call')] : []),
    about + counted(tokens, 'token'),
    cost === undefined ? 'price unknown' : about + dollars(cost),
  ].join(', ');
}
