/**
 * Flows that should stop early. A flow is `[kind, ...steps]`, and a name is an agent: `E` calls its tool, `Slow` takes
 * 50 ms to answer, `G` has a guardrail on "Paris", and the rest answer at once. `ends` is what E's tool is meant to do.
 * The last of `messages` is the turn that is counted.
 */
export const ENDINGS = [
  {
    title: 'Seq[A, E], the tool sets a finish flag',
    flow: ['sequence', 'A', 'E'],
    ends: 'flag',
    right: { calls: 2, toolRuns: 1, answer: 'Done.' },
  },
  {
    title: 'The same, second turn',
    flow: ['sequence', 'A', 'E'],
    ends: 'flag',
    messages: ['Hello', 'Again'],
    right: { calls: 2, toolRuns: 1, answer: 'Done.' },
  },
  {
    title: 'Seq[E, B], the tool ends the run',
    flow: ['sequence', 'E', 'B'],
    ends: 'run',
    right: { calls: 1, toolRuns: 1 },
  },
  {
    title: 'Loop×3[E, B], the tool ends the run',
    flow: ['loop', 3, 'E', 'B'],
    ends: 'run',
    right: { calls: 1, toolRuns: 1 },
  },
  {
    title: 'Seq[Loop×2[Seq[E, B]], C], the tool ends the run',
    flow: ['sequence', ['loop', 2, ['sequence', 'E', 'B']], 'C'],
    ends: 'run',
    right: { calls: 1, toolRuns: 1 },
  },
  {
    title: 'Parallel[E, slow B], the tool ends the run',
    flow: ['parallel', 'E', 'Slow'],
    ends: 'run',
    right: { calls: 2, toolRuns: 1, slowFinished: false },
  },
  {
    title: 'Seq[Loop×3[E, B], C], the tool ends the loop',
    flow: ['sequence', ['loop', 3, 'E', 'B'], 'C'],
    ends: 'loop',
    right: { calls: 2, toolRuns: 1, answer: 'C answers.' },
  },
  {
    title: 'E, the tool returns "sent" and ends the run',
    flow: ['sequence', 'E'],
    ends: 'run',
    right: { calls: 1, toolRuns: 1, answer: 'sent' },
  },
  {
    title: 'Seq[G, B], a banned word',
    flow: ['sequence', 'G', 'B'],
    messages: ['Fly me to Paris'],
    right: { calls: 0, answer: 'Blocked.' },
  },
  {
    title: 'G, a blocked turn and then "Hello"',
    flow: ['sequence', 'G'],
    messages: ['Fly me to Paris', 'Hello'],
    right: { calls: 1, sawBlocked: false },
  },
];
