// The table's menus and ticks, and the import form.

const menus = document.querySelectorAll("details.menu");

addEventListener("click", (event) => {
  for (const menu of menus) menu.open &&= menu.contains(event.target) && !event.target.matches("button[name]");
});

addEventListener("keydown", (event) => {
  const menu = event.key === "Escape" && document.querySelector("details.menu[open]");
  if (!menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

const selection = document.getElementById("selection");

function countTicks(event) {
  const all = selection.querySelector("[data-all]");
  const boxes = [...selection.querySelectorAll("tbody [name=record_id]")];
  if (event.target === all) for (const box of boxes) box.checked = all.checked;
  all.checked = boxes.every((box) => box.checked);
  all.indeterminate = !all.checked && boxes.some((box) => box.checked);
  const count = selection.querySelectorAll("[name=record_id]:checked").length;
  selection.querySelector("[data-discards]").hidden = !count;
  for (const element of selection.querySelectorAll("[data-ticked]")) {
    const text = element.querySelector("span") ?? element;
    element.dataset.unticked ??= text.textContent;
    text.textContent = count ? element.dataset.ticked.replace("{count}", count) : element.dataset.unticked;
  }
}

// Records that were ticked on other pages of the table stay in the selection.
function addTicks({ detail: fields }) {
  const shown = new Set([...selection.querySelectorAll("[name=record_id]")].map((each) => each.value));
  const box = ([name, value]) => Object.assign(document.createElement("input"), { type: "checkbox", name, value, hidden: true });
  selection.prepend(...fields.record_id.filter(([, id]) => !shown.has(id)).map(box));
}

if (selection) {
  selection.addEventListener("restore", addTicks);
  selection.addEventListener("change", countTicks);
  addEventListener("pageshow", countTicks);
}

// The file stays in its control and is sent again at each try, so no server has to keep it in between.
const importer = document.getElementById("import");
let sending = new AbortController();

function showState(state) {
  importer.ariaBusy = state === "sending" ? "true" : null;
  for (const note of importer.querySelectorAll("[data-state]")) note.hidden = note.dataset.state !== state;
  importer.querySelector("#outcome").hidden = Boolean(state);
}

async function send(submitter) {
  const file = importer.elements.file;
  sending.abort();
  if (!file.files.length) return showState("unchosen");
  if (file.files[0].size > file.dataset.limit) return showState("too-large");
  const { signal } = (sending = new AbortController());
  const body = new FormData(importer, submitter);
  showState("sending");
  // While it is being saved, a change of options must not take the place of its answer.
  for (const part of importer.querySelectorAll("fieldset.inputs")) part.disabled = body.has("save");
  try {
    const response = await fetch(importer.action, { method: "POST", body, signal, headers: { "X-Live": "1" } });
    if (response.redirected) return location.assign(response.url);
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    for (const id of ["outcome", "options"]) document.getElementById(id).replaceChildren(...page.getElementById(id).childNodes);
    for (const name of ["_csrf", "_key"]) importer.elements[name].value = page.getElementById("import").elements[name].value;
    showState(null);
    document.getElementById("outcome").focus();
  } catch {
    if (signal.aborted) return;
    showState("failed");
  }
  for (const part of importer.querySelectorAll("fieldset.inputs")) part.disabled = false;
}

if (importer) {
  // Choosing a file again must count as a change, since it may have been corrected under the same name.
  importer.elements.file.addEventListener("click", (event) => {
    event.target.value = "";
    send();
  });
  // What was answered about one file says nothing of the next.
  importer.elements.file.addEventListener("change", () => {
    importer.querySelector("#outcome").replaceChildren();
    for (const option of importer.querySelectorAll("#options [name]")) option.value = "";
  });
  importer.addEventListener("change", (event) => event.target.name !== "fire_triggers" && send());
  importer.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!importer.ariaBusy) send(event.submitter);
  });
}
