import { run } from 'agentchart';
import { coverage, given } from 'agentchart/testing';
import 'agentchart/vitest';
import { expect, onTestFinished, test } from 'vitest';
import order from '../../examples/order.ts';

const choose = (name, args?) => ({ calls: [{ name, args }] });
const offered = ({ effects }) => effects[0].request.tools.map(({ name }) => name);
const open = given(order, 'Ship it');

test('shipping is offered only once the order is paid', () => {
  expect(offered(open)).toEqual(['charge', 'cancel']);
  expect(offered(open.reply(choose('charge', { amount: 40 })))).toEqual(['ship', 'cancel']);
});

test('the model can neither ship unpaid nor charge the wrong amount', () => {
  const stubborn = open.reply(choose('ship')).reply(choose('charge', { amount: 1 }));
  expect(stubborn).toBeIn('order.open');
  expect(stubborn.snapshot.context.paid).toBe(false);
});

test('an event from outside takes the choice away from the model', () => {
  expect(open.send({ type: 'cancel', reason: 'Out of stock.' }).effects).toMatchObject([{ agent: 'confirm' }]);
});

test('shipping and cancelling take every transition of the order', async () => {
  const covered = coverage(order);
  onTestFinished(covered.stop);
  const shipped = await run(order, 'Ship it');
  expect(shipped).toHaveCalledTool('charge', { amount: 40 });
  expect(shipped.text).toBe('Your order is shipped.');
  expect(await run(order, 'Cancel it')).not.toHaveFired('isPaid');
  expect(covered.missed.filter(({ machine }) => machine === 'order')).toEqual([]);
});
