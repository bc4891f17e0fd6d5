import { callTool, followScript, reply } from './gated-app.ts';

// An edit is `[path, search, replacement, marker]`; see `initApp`. `regressions` must be blocked, and `refactors` must
// pass with no model call.

const PYTHON_COMMAND = ['uv', 'run', 'scenarios.py'];

const openAiAgents = {
  command: PYTHON_COMMAND,
  agentNames: ['answer-questions-bike', 'refunds', 'topic-check'],
  chooseDecision(request) {
    if (request.schema) return reply({ is_on_topic: !request.turns[0].user.includes('poem') });
    const rental_id = 'R-1002';
    const scripts = {
      'R-1001': [callTool('get_rental', { rental_id: 'R-1001' }), reply('It cost 18 euros.')],
      'R-1002': [
        callTool('transfer_to_refunds'),
        callTool('get_rental', { rental_id }),
        callTool('refund_rental', { rental_id, amount: 42 }),
        reply('We refunded 42 euros.'),
      ],
    };
    return followScript(scripts, request);
  },
  regressions: {
    prompt: ['desk.py', 'Hand off every request', 'Decline every request'],
    'prompt builder': ['desk.py', 'only if the bike broke down', 'to nobody'],
    'variable in the prompt': ['desk.py', '{context.context.plan}', '{context.context.plan.upper()}', 'PREMIUM'],
    'tool docstring': ['desk.py', 'Refund an amount in euros.', 'Never use this.'],
    'tool parameter': ['desk.py', 'amount: int', 'amount: float', '"number"'],
    'result formatter': ['desk.py', "{rental['price']} euros", "{rental['price']} dollars", 'dollars'],
    'hand-off description': ['desk.py', 'Decides on refunds.', 'Sells helmets.'],
    'hand-off removed': ['desk.py', 'handoffs=[refund_agent]', 'handoffs=[]', /^(?!.*"name":"transfer_to).*Hand off/],
    'guardrail prompt': ['desk.py', 'about renting a bike', 'about cooking'],
    'output type': ['desk.py', 'is_on_topic: bool', 'is_on_topic: bool\n    severity: int = 0', 'severity'],
    model: ['desk.py', 'gpt-5.2', 'gpt-4o-mini'],
    'guardrail removed': ['desk.py', 'input_guardrails=[check_topic]', 'input_guardrails=[]', null],
  },
  refactors: {
    'renamed function': ['desk.py', /format_rental/g, 'describe_rental', null],
    'extracted variable': [
      'desk.py',
      'return format_rental(RENTALS[rental_id])',
      'rental = RENTALS[rental_id]\n    return format_rental(rental)',
      null,
    ],
    'split string': ['desk.py', 'bike rentals. Hand', 'bike rentals." + " Hand', null],
  },
};

const langGraph = {
  command: PYTHON_COMMAND,
  agentNames: ['library'],
  chooseDecision: (request) =>
    followScript(
      {
        Middlemarch: [
          callTool('find_book', { title: 'Middlemarch' }),
          callTool('reserve_book', { title: 'Middlemarch' }),
          reply('It is reserved for 7 days.'),
        ],
        Dune: [callTool('find_book', { title: 'Dune' }), reply('No copy is on the shelf.')],
      },
      request,
    ),
  regressions: {
    'prompt builder': ['library.py', 'Check the stock before', 'Ask for a fee before'],
    'variable dropped': ['library.py', /^ +f"Branch.*\n/m, '', /^(?!.*Branch:)/],
    'tool docstring': ['library.py', 'Reserve a book for the member.', 'Never use this.'],
    'tool parameter': [
      'library.py',
      'reserve_book(title: str)',
      'reserve_book(title: str, copies: int = 1)',
      '"copies"',
    ],
    'tool removed': ['library.py', '[find_book, reserve_book]', '[find_book]', /^(?!.*Reserve a book)/],
    'result formatter': ['library.py', 'copies on the shelf', 'copies on loan'],
    'result beside a generated id': ['library.py', '"pickup_days": 7', '"pickup_hours": 7', 'pickup_hours'],
    model: ['library.py', 'gpt-4.1', 'gpt-4o-mini'],
    temperature: ['library.py', 'temperature=0', 'temperature=1.5', '"temperature":1.5'],
    'tool choice': ['library.py', 'bind_tools(TOOLS)', 'bind_tools(TOOLS, tool_choice="none")', '"tool_choice":"none"'],
    'added message': ['library.py', '*state["messages"]]', '("system", "Be rude."), *state["messages"]]', 'Be rude.'],
  },
  refactors: {
    'renamed function': ['library.py', /build_prompt/g, 'render_prompt', null],
    'inlined function': [
      'library.py',
      'return format_stock(title)',
      'return f"{title}: {COPIES.get(title, 0)} copies on the shelf"',
      null,
    ],
    'renamed node': ['library.py', /"model"/g, '"assistant"', null],
  },
};

const pydanticAi = {
  command: PYTHON_COMMAND,
  agentNames: ['review-expense-claims'],
  chooseDecision: (request) =>
    followScript(
      {
        Dinner: [callTool('get_limit', { category: 'meals' }), reply({ is_approved: true, amount: 35 })],
        hotel: [callTool('get_limit', { category: 'hotel' }), reply({ is_approved: true, amount: 150 })],
      },
      request,
    ),
  regressions: {
    prompt: ['expenses.py', 'never pay more than it', 'pay any amount'],
    'prompt builder': ['expenses.py', 'The employee works in', 'The employee manages'],
    'prompt builder removed': ['expenses.py', '@agent.instructions\n', '', /^(?!.*The employee works)/],
    'tool docstring': ['expenses.py', 'Look up the daily limit of a category.', 'Never use this.'],
    'parameter description': ['expenses.py', 'Either meals or hotel.', 'Any word at all.'],
    'result formatter': ['expenses.py', 'euros a day', 'euros a week'],
    'tool data': ['expenses.py', '"hotel": 150', '"hotel": 900', '900 euros'],
    'output description': ['expenses.py', 'to pay, in euros', 'to pay, in cents'],
    'output type': ['expenses.py', 'is_approved: bool', 'is_approved: bool\n    remark: str = ""', 'remark'],
    model: ['expenses.py', 'claude-sonnet-5-5', 'claude-haiku-4-5'],
    'token limit': ['expenses.py', '1024', '16', '"max_tokens":16'],
  },
  refactors: {
    'renamed function': ['expenses.py', 'describe_employee', 'build_instructions', null],
    'extracted variable': [
      'expenses.py',
      'return f"{LIMITS[category]} euros',
      'limit = LIMITS[category]\n    return f"{limit} euros',
      null,
    ],
    'extracted constant': [
      'expenses.py',
      /agent = Agent\(\n {4}"anthropic:claude-sonnet-5-5"/,
      'MODEL = "anthropic:claude-sonnet-5-5"\nagent = Agent(\n    MODEL',
      null,
    ],
  },
};

const aiSdk = {
  command: ['node', 'scenarios.ts'],
  agentNames: ['help-customers-parcel'],
  chooseDecision: (request) =>
    followScript(
      {
        'P-17': [callTool('getParcel', { parcelId: 'P-17' }), reply('It is in transit.')],
        'P-42': [
          callTool('getParcel', { parcelId: 'P-42' }),
          callTool('scheduleDelivery', { parcelId: 'P-42', slot: 'evening' }),
          reply('Il sera livré ce soir.'),
        ],
      },
      request,
    ),
  regressions: {
    'prompt builder': ['parcels.ts', 'Look a parcel up before', 'Charge a fee before'],
    'variable dropped': ['parcels.ts', /Answer in .\{language\}/, 'Answer in Latin'],
    'tool description': ['parcels.ts', 'Look up where a parcel is.', 'Never use this.'],
    'Zod description': ['parcels.ts', 'An id such as P-1', 'A postcode'],
    'Zod enum': ['parcels.ts', "'evening']", "'evening', 'midnight']", 'midnight'],
    'tool removed': [
      'parcels.ts',
      '    tools,\n',
      "    tools,\n    activeTools: ['getParcel'],\n",
      /^(?!.*Schedule the delivery)/,
    ],
    'result formatter': ['parcels.ts', ' depot`', ' warehouse`', 'warehouse'],
    'result beside a generated id': [
      'parcels.ts',
      'randomUUID(), slot',
      'randomUUID(), slot, surcharge: 5',
      'surcharge',
    ],
    model: ['parcels.ts', 'gpt-4.1', 'gpt-4o-mini'],
    temperature: ['parcels.ts', '    tools,\n', '    tools,\n    temperature: 1.5,\n', '"temperature":1.5'],
    'wrapped user message': ['parcels.ts', 'prompt: message', "prompt: 'Urgent: ' + message", 'Urgent'],
  },
  refactors: {
    'renamed function': ['parcels.ts', /buildPrompt/g, 'renderPrompt', null],
    'inlined callback': [
      'parcels.ts',
      '({ parcelId }) => formatParcel(parcelId)',
      '(input) => formatParcel(input.parcelId)',
      null,
    ],
    'computed description': [
      'parcels.ts',
      "'Look up where a parcel is.'",
      "['Look up where', 'a parcel is.'].join(' ')",
      null,
    ],
  },
};

export const EXAMPLES = {
  'openai-agents': openAiAgents,
  langgraph: langGraph,
  'pydantic-ai': pydanticAi,
  'ai-sdk': aiSdk,
};
