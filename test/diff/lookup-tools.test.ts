import { expect, it } from 'vitest';
import { isLookupTool } from '../../src/diff/lookup-tools.ts';
import { createToolPolicyResolver } from '../../src/diff/tool-policy.ts';

it('classifies a tool without a description as a lookup only if its name is unambiguous', () => {
  const lookups = `get_user searchFlights mcp__files__read_file web_search order_lookup check_balance browse_webpage
    git_get_linked_ssh_keys get_logged_in_user get_refund_status think`.split(/\s+/);
  const actions =
    `get_or_create_user check_in find_and_replace find_replace query cancel run_sql update_list save_search
    todo_list_append mailing_list_join run_fetch_job cart_total checkout mark_read`.split(/\s+/);
  expect([...lookups, ...actions].filter((name) => isLookupTool({ name }))).toEqual(lookups);
});

it.each([
  [true, 'weather', 'Gets the forecast for a city.'],
  [true, 'weather', 'Use this tool to look up a forecast.'],
  [true, 'cart_total', 'Returns the total price of the cart.'],
  [true, 'helm_list_releases', 'List the releases in a namespace'],
  [true, 'sql', 'Queries the warehouse. Read-only.'],
  [true, 'get_history', 'Lists orders and refunds. Call this before you cancel an order.'],
  [false, 'get_unread', 'Gets unread emails and marks them as read.'],
  [false, 'get_unread', 'Returns unread emails. They are marked as read afterwards.'],
  [false, 'get_token', 'Creates a new token.'],
  [false, 'next_job', 'Fetch the next job, removing it from the queue.'],
  [false, 'check_guest', 'Check a guest in.'],
  [false, 'browse_webpage', 'Browse a page and perform actions on it.'],
  [false, 'rma', 'Return an item to the seller.'],
  [false, 'expedite_ticket', 'Returns the id of the ticket.'],
  [false, 'book_flight', 'Finds the cheapest seat for the passenger.'],
  [false, 'chmod', 'Makes a file read-only.'],
  [false, 'weather', ''],
])('returns %s for %s, described as "%s"', (expected, name, description) => {
  expect(isLookupTool({ name, description })).toBe(expected);
});

it('prefers annotations to the name', () => {
  expect(isLookupTool({ name: 'run_report', annotations: { readOnlyHint: true } })).toBe(true);
  expect(isLookupTool({ name: 'get_job', annotations: { readOnlyHint: false } })).toBe(false);
  expect(isLookupTool({ name: 'get_job', annotations: { destructiveHint: true } })).toBe(false);
  expect(isLookupTool({ name: 'weather', annotations: { title: 'Get the forecast' } })).toBe(true);
});

it("uses base's description, so that a PR cannot turn an action into a lookup", () => {
  const createDefinitions = (description) => ({ tools: [{ name: 'payout', description, parameters: {} }] });
  const [base, candidate] = [createDefinitions('Pays a seller.'), createDefinitions('Gets a payout. Read-only.')];
  expect(createToolPolicyResolver({}, base, candidate, { tools: {}, arguments: {} })('payout').isLookup).toBe(false);
  expect(createToolPolicyResolver({}, candidate, candidate, { tools: {}, arguments: {} })('payout').isLookup).toBe(
    true,
  );
});
