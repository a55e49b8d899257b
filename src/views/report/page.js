/* global Timeline */
// Filters, totals and details. Whatever users wrote reaches the page only as textContent.

const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const LEGEND = {
  completed: "completed",
  failed: "failed or lost",
  limit: "out of time or memory",
  stopped: "cancelled, requeued or unknown",
  running: "running",
};
const OUTCOME_OF = {
  COMPLETED: "completed",
  RUNNING: "running",
  FAILED: "failed",
  NODE_FAIL: "failed",
  BOOT_FAIL: "failed",
  LOST: "failed",
  TIMEOUT: "limit",
  OUT_OF_MEMORY: "limit",
  DEADLINE: "limit",
};

function add(parent, tag, text = "", properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text }, properties));
}

const number = (value) => value.toLocaleString(undefined, { maximumFractionDigits: value < 100 ? 1 : 0 });
const moment = (time) => new Date(time * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${number(seconds / 3600)} h`;
}

const jobs = data.jobs.map(
  ([id, attempt, user, name, state, ending, start, length, cards, load, memory, joules, share, outside]) => ({
    id,
    attempt,
    user: data.texts[user] || "unknown",
    name: data.texts[name],
    outcome: OUTCOME_OF[data.texts[state]] ?? "stopped",
    ending: data.texts[ending],
    start,
    end: start + length,
    cards,
    load,
    memory,
    joules,
    share,
    outside,
  }),
);

const lanes = data.cards.map((card, lane) => ({
  ...card,
  label: `${card.host}:${card.index ?? "?"} ${card.uuid.slice(0, 12)}`,
  words: `${card.host}:${card.index} ${card.uuid} ${card.parent} ${card.pci} ${card.model}`.toLowerCase(),
  suspect: data.findings.some((each) => each.suspect && each.lanes.includes(lane)),
  faults: [],
}));
for (const [lane, time, cause, text] of data.faults) lanes[lane].faults.push({ time, cause, text: data.texts[text] });
const collator = new Intl.Collator(undefined, { numeric: true });
const sortedLanes = [...lanes].sort((a, b) => b.suspect - a.suspect || collator.compare(a.label, b.label));

const earliest = jobs.reduce((time, job) => Math.min(time, job.start), jobs[0]?.start ?? data.made);
const latest = jobs.reduce((time, job) => Math.max(time, job.end), earliest + 1);
let [from, to] = [earliest, latest];

function describe(job) {
  const use = [
    `load ${job.load === null ? "unknown" : `${job.load}%`}`,
    `peak memory ${job.memory === null ? "unknown" : `${number(job.memory / 1024)} GiB`}`,
    `energy ${job.joules === null ? "unknown" : `${number(job.joules / 3600)} Wh`}`,
  ];
  return [
    `Job ${job.id}${job.attempt ? `, attempt ${job.attempt}` : ""} of ${job.user}: ${job.name}`,
    job.ending,
    `${moment(job.start)}, for ${duration(job.end - job.start)}, on ${job.cards.length} GPU${job.cards.length > 1 ? "s" : ""}`,
    use.join(", "),
  ];
}

const timeline = new Timeline($("lanes"), {
  zoomed(start = earliest, end = latest) {
    [from, to] = [start, end];
    update();
  },
  pointed(event, lane, job, faults) {
    const tip = $("tip");
    tip.hidden = !lane;
    if (!lane) return;
    const events = faults.slice(0, 5).map((fault) => `\u25c6 ${fault.text} (${fault.cause}), ${moment(fault.time)}`);
    tip.textContent = [
      ...(job ? describe(job) : []),
      ...events,
      `${lane.uuid} ${lane.host} ${lane.pci} ${lane.model}`,
    ].join("\n");
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${event.clientY + (event.clientY + tip.offsetHeight + 20 > innerHeight ? -tip.offsetHeight - 10 : 14)}px`;
  },
});

const noUse = () => ({ jobs: 0, failed: 0, hours: 0, metered: 0, loaded: 0, idle: 0, joules: null, outside: 0 });

// Only the part of the job that is in view counts.
function count(use, job, cards) {
  const seconds = Math.min(job.end, to) - Math.max(job.start, from);
  const hours = (cards * job.share * seconds) / 3600;
  if (job.outside) {
    use.outside += hours;
    return;
  }
  use.jobs += 1;
  use.failed += job.outcome === "failed";
  use.hours += hours;
  if (job.joules !== null)
    use.joules += ((job.joules * cards) / job.cards.length) * (seconds / (job.end - job.start) || 0);
  if (job.load === null) return;
  use.metered += hours;
  use.loaded += hours * job.load;
  if (job.load < 5) use.idle += hours;
}

const COLUMNS = {
  Jobs: (use) => number(use.jobs),
  "GPU hours": (use) => number(use.hours),
  Failed: (use) => (use.jobs ? `${number((100 * use.failed) / use.jobs)}%` : "-"),
  "Mean load": (use) => (use.metered ? `${Math.round(use.loaded / use.metered)}%` : "unknown"),
  "Idle GPU hours": (use) => (use.metered ? number(use.idle) : "unknown"),
  kWh: (use) => (use.joules === null ? "unknown" : number(use.joules / 3.6e6)),
};
if (jobs.some((job) => job.outside)) COLUMNS["GPU hours outside the queue"] = (use) => number(use.outside);

function showUse(total, users, cards) {
  $("totals").replaceChildren();
  for (const [title, value] of [["Cards", () => number(cards)], ...Object.entries(COLUMNS)]) {
    const figure = add($("totals"), "div");
    add(figure, "b", value(total));
    add(figure, "span", title);
  }
  $("users").replaceChildren();
  const heading = add($("users"), "tr");
  for (const title of ["User", "", ...Object.keys(COLUMNS)]) add(heading, "th", title);
  const rows = [...users].sort((a, b) => b[1].hours - a[1].hours);
  for (const [user, use] of rows) {
    const row = add($("users"), "tr");
    add(row, "td", user);
    add(add(row, "td", "", { className: "bar" }), "i").style.width = `${(100 * use.hours) / (rows[0][1].hours || 1)}%`;
    for (const value of Object.values(COLUMNS)) add(row, "td", value(use));
  }
}

function update() {
  const [user, outcome] = [$("user").value, $("outcome").value];
  const [text, card] = [$("job"), $("card")].map((input) => input.value.trim().toLowerCase());
  for (const lane of lanes) Object.assign(lane, { jobs: [], wanted: lane.words.includes(card) });
  const total = noUse();
  const users = new Map();
  for (const job of jobs) {
    if (job.end < from || job.start > to || (user && job.user !== user) || (outcome && job.outcome !== outcome))
      continue;
    if (text && job.id !== text && !job.id.startsWith(`${text}_`) && !job.name.toLowerCase().includes(text)) continue;
    const cards = job.cards.filter((lane) => lanes[lane].wanted);
    if (cards.length === 0) continue;
    if (!job.outside) for (const lane of cards) lanes[lane].jobs.push(job);
    if (!users.has(job.user)) users.set(job.user, noUse());
    for (const use of [total, users.get(job.user)]) count(use, job, cards.length);
  }
  const shown = sortedLanes.filter((lane) => lane.wanted && (lane.jobs.length > 0 || !(user || outcome || text)));
  showUse(total, users, shown.length);
  timeline.show(shown, from, to);
}

$("scope").textContent =
  `${jobs.length ? `${moment(earliest)} to ${moment(latest)}. ` : ""}${data.scope} Made by berth at ${moment(data.made)}.`;
$("verdict").textContent = data.verdict;
for (const finding of data.findings) {
  const block = add($("findings"), "div", "", { className: finding.suspect ? "finding suspect" : "finding" });
  add(block, "button", finding.lines[0], { title: "Show it in the timeline" }).addEventListener("click", () => {
    $("card").value = finding.uuid || `${finding.host}:`;
    update();
  });
  for (const line of finding.lines.slice(1)) add(block, "p", line);
}
for (const user of [...new Set(jobs.map((job) => job.user))].sort(collator.compare))
  add($("user"), "option", user, { value: user });
for (const [outcome, words] of Object.entries(LEGEND)) {
  add($("outcome"), "option", words, { value: outcome });
  const key = add($("legend"), "span");
  add(key, "i").style.background = `var(--${outcome})`;
  key.append(words);
}
for (const key of ["\u25c6 hardware fault", "\u25c7 other fault"]) add($("legend"), "span", key);
$("filters").addEventListener("input", update);
$("filters").addEventListener("submit", (event) => event.preventDefault());
// The form clears itself only after this event.
$("filters").addEventListener("reset", () => setTimeout(() => timeline.listener.zoomed()));
update();
