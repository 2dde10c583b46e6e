import { EXIT } from './exit.ts';
import { load } from './load.ts';
import { printable, printableJson } from './printable.ts';

/** `agentchart verify`. Gives the exit status. */
export async function verify(file: string, { json }: { json?: boolean }): Promise<number> {
  const { flow, options, exports, library } = await load(file);
  const testing = await library('agentchart/testing');
  const report = await testing.verify({ flow, options }, exports.properties);
  process.stdout.write(`${json ? printableJson(report) : printable(testing.formatReport(report))}\n`);
  return report.ok ? EXIT.ok : EXIT.failed;
}
