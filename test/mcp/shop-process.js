import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { shop } from './shop.js';

await shop().connect(new StdioServerTransport());
