import type { Fact, Graph, Node } from './graph.ts';

/** Two sets of reads, a bit for each: those whose key may be unwritten, and those whose key may be written. */
interface Flows {
  unwritten: bigint;
  written: bigint;
}

/** What a machine does to reads whose keys are unwritten when it starts. */
interface Summary {
  /** How each read can be met for the first time. */
  met: Flows;
  at: Map<Node, Flows>;
}

/**
 * Follows all reads through a flow at once, where a search for each would be quadratic. `reads` gives the bit of a fact
 * that is a read, and `writes` the bits of the reads that a fact serves.
 */
export function firstReads(root: Graph, reads: Map<Fact, bigint>, writes: Map<Fact, bigint>): Flows {
  const summaries = new Map<Graph, Summary>();

  function pass(flows: Flows, facts: Fact[], met: Flows): void {
    for (const fact of facts) {
      const read = reads.get(fact);
      const write = writes.get(fact);
      if (read) {
        met.unwritten |= flows.unwritten & read;
        met.written |= flows.written & read;
      }
      if (write) flows.written |= flows.unwritten & write;
      // A read of an unwritten key fails the run, so a later write does not help it.
      if (read ?? write) flows.unwritten &= ~(read ?? write ?? 0n);
    }
  }

  function summaryOf(graph: Graph): Summary {
    if (summaries.has(graph)) return summaries.get(graph) as Summary;
    const met = { unwritten: 0n, written: 0n };
    const at = new Map([[graph.nodes[0] as Node, { unwritten: -1n, written: 0n }]]);
    const changed = new Set(at.keys());
    for (const node of changed) {
      changed.delete(node);
      for (const { cause, facts, started, to } of node.edges) {
        let flows = { ...(at.get(node) as Flows) };
        if (cause?.via) flows = through(flows, summaryOf(cause.via.graph).at.get(cause.via.exit) as Flows, -1n);
        pass(flows, facts, met);
        for (const child of started) {
          pass(flows, child.facts, met);
          if (!child.graph) continue;
          const inner = summaryOf(child.graph).met;
          const given = { ...flows };
          if (child.local) pass(given, [child.local], met);
          const inside = through(given, inner, inner.unwritten | inner.written);
          met.unwritten |= inside.unwritten;
          met.written |= inside.written;
        }
        const before = at.get(to);
        if (before) flows = { unwritten: flows.unwritten | before.unwritten, written: flows.written | before.written };
        if (flows.unwritten !== before?.unwritten || flows.written !== before.written) changed.add(to);
        at.set(to, flows);
      }
    }
    summaries.set(graph, { met, at });
    return { met, at };
  }

  return summaryOf(root).met;
}

/** Applies a child's summary. What is written already stays so, for the reads in `kept`. */
function through({ unwritten, written }: Flows, child: Flows, kept: bigint): Flows {
  return { unwritten: unwritten & child.unwritten, written: (written & kept) | (unwritten & child.written) };
}
