export { type Move, type Trace, trace } from './trace.ts';
