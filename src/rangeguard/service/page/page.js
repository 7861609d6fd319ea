// The operator's page. It asks the service once a second, so a slow browser only sees less often.

import { element, find, setText, showList } from "./elements.js";
import { drawEvidence, drawMatch, drawRangeTime } from "./plots.js";
import { clock, counted, duration, groupOf, number, percent, size, typeOf, verdict } from "./wording.js";

const PAUSE_MS = 1000;
const PATIENCE_MS = 5000;
const QUIET_SECONDS = 5;
const QUESTIONS_SHOWN = 4;
const ANSWERS_SHOWN = 3;

let status = null;
let chosen = null;
let following = null;
let questionsShown = [];
let refreshes = 0;
let timer = null;
const dismissed = new Set();

class Refusal extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

async function call(method, path, body) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`v1/${path}`, {
    method,
    headers: { ...(token && { Authorization: `Bearer ${token}` }), "Content-Type": "application/json" },
    body: JSON.stringify(body),
    signal: method === "GET" ? AbortSignal.timeout(PATIENCE_MS) : null,
  });
  const reply = await response.json();
  if (!response.ok) throw new Refusal(response.status, reply.error);
  return reply;
}

async function act(method, path, body) {
  try {
    await call(method, path, body);
    find("#failure").hidden = true;
  } catch (error) {
    setText(find("#failure span"), error.message);
    find("#failure").hidden = false;
  }
  await refresh();
}

async function refresh() {
  clearTimeout(timer);
  const mine = ++refreshes;
  try {
    const [latest, table, questions, adaptation] = await Promise.all(
      ["status", "tracks", "questions", "adaptation"].map((path) => call("GET", path)),
    );
    const id = chosen ?? followed(table.tracks);
    const detail = id === undefined ? null : await call("GET", `tracks/${id}`).catch(unlessMissing);
    if (mine !== refreshes) return;
    showStatus(latest);
    showTracks(table, id);
    showDetail(detail);
    showQuestions(questions);
    showAdaptation(adaptation);
    showContact(null);
  } catch (error) {
    if (mine !== refreshes) return;
    showContact(error);
  }
  timer = setTimeout(refresh, PAUSE_MS);
}

/** Until the operator chooses, one track is followed to its end, and then the first in the table. */
function followed(tracks) {
  const stays = tracks.some((track) => track.id === following) || isInUse(find("#detail"));
  following = stays ? following : null;
  return (following ??= tracks[0]?.id);
}

const isInUse = (node) => node.matches(":hover, :focus-within");

function unlessMissing(error) {
  if (error.code !== 404) throw error;
  chosen = following = null;
  return null;
}

function showContact(error) {
  const needsToken = error?.code === 401;
  const since = status ? ` since ${clock(status.time)}. What is shown below is old` : "";
  find("#sign-in").hidden = !needsToken;
  find("#no-contact").hidden = !error || needsToken;
  setText(find("#no-contact"), error ? `No contact with the service${since}.` : "");
  document.body.classList.toggle("stale", Boolean(error));
  if (error) setText(find("#stream"), "No contact");
}

function showStatus(latest) {
  status = latest;
  const { stream, log, model } = status;
  const silence = stream.last_line === null ? Infinity : status.time - stream.last_line;
  const errors = stream.errors_per_second >= 0.05 ? `, ${stream.errors_per_second.toFixed(1)} refused` : "";
  const flow = `${stream.lines_per_second < 10 ? stream.lines_per_second.toFixed(1) : number(stream.lines_per_second)} lines/s${errors}`;
  const quiet = silence === Infinity ? "Nothing yet" : `Silent for ${duration(silence)}`;
  setText(find("#title"), status.title);
  setText(find("#stream"), silence < QUIET_SECONDS ? flow : quiet);
  find("#stream").classList.toggle("fault", Boolean(errors));
  setText(find("#log"), log.error ? "Not writing" : `${size(log.bytes)} of ${size(log.cap)}`);
  find("#log").classList.toggle("fault", Boolean(log.error));
  setText(find("#model"), `${model.id}${model.adapted_from ? ", adapted" : ""}`);
  find("#roll-back").hidden = !model.previous;
  setText(find("#roll-back"), `Roll back to ${model.previous}`);

  const keyOf = (alert) => `${alert.time} ${alert.message}`;
  const alerts = status.alerts.filter((alert) => !dismissed.has(keyOf(alert)));
  showList(find("#alerts"), alerts, keyOf, (alert) =>
    element(
      "li",
      { className: alert.type === "log-failed" ? "alert fault" : "alert" },
      element("time", {}, clock(alert.time)),
      element("span", {}, alert.message),
      element("button", { onclick: () => dismissed.add(keyOf(alert)) && showStatus(status) }, "Dismiss"),
    ),
  );
}

function setVerdict(node, track) {
  node.className = `verdict ${groupOf(track.reason)}`;
  setText(node, verdict(track.reason));
}

function choose(id) {
  chosen = id;
  refresh();
}

function showTracks({ counts, tracks }, current) {
  setText(find("#count-novel"), counted(counts.novel, "stranger"));
  setText(find("#count-undecided"), `${number(counts.undecided)} undecided`);
  setText(find("#count-known"), `${number(counts.known)} known`);
  document.title = counts.novel ? `${counted(counts.novel, "stranger")} · Rangeguard` : "Rangeguard";
  const more = counts.novel + counts.undecided + counts.known - tracks.length;
  const none = tracks.length ? "" : "No live tracks. Send lines that name a track to /v1/profiles.";
  setText(find("#tracks-note"), more ? `And ${number(more)} more.` : none);

  const body = find("#tracks tbody");
  const hadFocus = body.contains(document.activeElement);
  // One stop for the Tab key. The arrow keys move within the table.
  const stop = (tracks.find((track) => track.id === current) ?? tracks[0])?.id;
  const make = (track) =>
    element(
      "tr",
      { onclick: () => choose(track.id) },
      element("td", { title: track.track }, element("button", { className: "link" }, track.track)),
      element("td", {}, element("span")),
      element("td"),
      element("td", { className: "number" }),
      element("td", { className: "number quiet" }),
    );
  showList(body, tracks, (track) => track.id, make, (row, track) => {
    const [name, decision, type, confidence, age] = row.cells;
    row.setAttribute("aria-current", track.id === current);
    name.firstChild.tabIndex = track.id === stop ? 0 : -1;
    setVerdict(decision.firstChild, track);
    setText(type, typeOf(track));
    type.title = typeOf(track);
    type.className = track.reason === "" ? "" : "quiet";
    setText(confidence, track.reason === "" && track.confidence !== null ? percent(track.confidence) : "");
    setText(age, duration(status.time - track.started));
  });
  if (hadFocus && !body.contains(document.activeElement)) body.querySelector("[tabindex='0']")?.focus();
}

/** What came with the track's lines, which may help to tell its type. */
function reported(track) {
  const given = track.given_label ? [["transponder", track.given_label]] : [];
  return [...given, ...Object.entries(track.extra)];
}

/** A button for each type, in one fixed order. Pressing the pressed one takes the label back. */
function showChoices(parent, track, after = () => {}) {
  const { types, stranger } = status.model;
  const make = (label) => {
    const button = element("button", { className: label === stranger ? "stranger" : "" }, label);
    button.onclick = async (event) => {
      // The second half of a double click would land on the next question.
      if (event.detail > 1) return;
      const isPressed = button.getAttribute("aria-pressed") === "true";
      await (isPressed ? undo(track) : act("PUT", `tracks/${track.id}/label`, { label }));
      after();
    };
    return button;
  };
  showList(parent, [...types, stranger], (label) => `${track.id} ${label}`, make, (button, label) =>
    button.setAttribute("aria-pressed", label === track.operator_label),
  );
}

const undo = (track) => act("DELETE", `tracks/${track.id}/label`);

function showDetail(track) {
  find("#detail-body").hidden = find("#detail-verdict").hidden = !track;
  setText(find("#detail-heading"), track ? `Track ${track.track}` : "No track is chosen");
  if (!track) return;
  setVerdict(find("#detail-verdict"), track);
  const sureness = track.reason === "" && track.confidence !== null ? `, ${percent(track.confidence)}` : "";
  const facts = [
    [track.reason === "" ? "type" : "closest", track.label && track.label + sureness],
    ["category", track.category],
    ["profiles", number(track.length)],
    [track.ended ? "ended" : "last seen", clock(track.seen)],
    ["no verdict", track.error],
    ...reported(track),
  ].filter(([, value]) => value !== "");
  showList(
    find("#facts"),
    [...facts.entries()],
    ([place]) => place,
    () => element("div", {}, element("dt"), element("dd")),
    (pair, [, fact]) => fact.forEach((text, part) => setText(pair.children[part], String(text))),
  );
  const { cells, cell_m: cellSize } = status.stream;
  setText(find("#window-length"), cellSize ? `${number(cells * cellSize)} m` : counted(cells, "cell"));
  showChoices(find("#detail-choices"), track);
  find("#template-key").hidden = !track.template.length;
  drawRangeTime(find("#range-time"), track.picture);
  drawMatch(find("#match"), track.profile, track.template);
  drawEvidence(find("#evidence"), track.evidence, status.model.false_alarm);
}

/** After a click has removed its button, the keyboard goes on from the first question. */
function focusOnQuestions() {
  if (document.activeElement !== document.body) return;
  (find("#open-questions button") ?? find("#questions-heading")).focus({ preventScroll: true });
}

function showQuestions({ questions, answered, note }) {
  const list = find("#open-questions");
  // A question must not give way to another under the pointer, or while it is being looked into.
  const isOpen = (track) => !answered.some((each) => each.id === track.id);
  const staying = questionsShown.filter((track) => isOpen(track) && (isInUse(list) || track.id === chosen));
  const latest = (track) => questions.find((each) => each.id === track.id) ?? track;
  const others = questions.filter((track) => !staying.some((each) => each.id === track.id));
  questionsShown = [...staying.map(latest), ...others].slice(0, QUESTIONS_SHOWN);

  const make = (track) =>
    element(
      "li",
      {},
      element(
        "p",
        {},
        element("button", { className: "link", title: "Show this track", onclick: () => choose(track.id) }, `Track ${track.track}`),
        element("span", { className: "quiet" }),
      ),
      element("div", { className: "choices", role: "group", ariaLabel: `The type of track ${track.track}` }),
    );
  showList(list, questionsShown, (track) => track.id, make, (item, track) => {
    const hints = reported(track).map(([name, value]) => `${name}: ${value}`);
    setText(item.querySelector("span"), (hints.length ? hints : [typeOf(track)]).join(" · "));
    showChoices(item.lastChild, track, focusOnQuestions);
  });
  setText(find("#questions-note"), questionsShown.length ? "" : note);

  const keyOf = (track) => `${track.id} ${track.operator_label}`;
  showList(find("#answers"), answered.slice(0, ANSWERS_SHOWN), keyOf, (track) =>
    element(
      "li",
      {},
      element("span", { className: "quiet" }, `Track ${track.track}: ${track.operator_label}`),
      element("button", { ariaLabel: `Undo track ${track.track}`, onclick: () => undo(track).then(focusOnQuestions) }, "Undo"),
    ),
  );
}

function showAdaptation({ state, note, proposal }) {
  const hadFocus = find("#adaptation").contains(document.activeElement);
  setText(find("#adaptation-note"), note);
  find("#adapt").hidden = state === "ready";
  find("#adapt").ariaDisabled = String(state === "running");
  for (const id of ["#proposal", "#field", "#discard"]) find(id).hidden = state !== "ready";
  // Not to "Field it", which a second press of the same key would then set off.
  if (hadFocus && !document.activeElement.checkVisibility()) find("#adaptation-heading").focus();
  if (!proposal) return;
  find("#field").onclick = () => act("POST", "adaptation/field", { model: proposal.model });
  const keyOf = ([place]) => `${proposal.model} ${place}`;
  showList(find("#proposal tbody"), [...proposal.groups.entries()], keyOf, ([, group]) =>
    element(
      "tr",
      {},
      element("td", {}, group.name),
      ...[group.tracks, group.accepted_before, group.accepted_after].map((count) =>
        element("td", { className: "number" }, number(count)),
      ),
    ),
  );
  showList(find("#proposal-notes"), [...proposal.notes.entries()], keyOf, ([, text]) => element("li", {}, text));
}

find("#tracks tbody").onkeydown = (event) => {
  const row = event.target.closest("tr");
  const next = {
    ArrowDown: row.nextElementSibling,
    ArrowUp: row.previousElementSibling,
    Home: row.parentElement.firstElementChild,
    End: row.parentElement.lastElementChild,
  }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("button").focus();
  next.click();
};
find("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", find("#token").value.replace(/[^!-~]/g, ""));
  event.target.reset();
  refresh();
};
find("#failure button").onclick = () => (find("#failure").hidden = true);
find("#roll-back").onclick = () => act("POST", "model/rollback", { model: status.model.previous });
find("#adapt").onclick = () => act("POST", "adaptation");
find("#discard").onclick = () => act("DELETE", "adaptation");
refresh();
