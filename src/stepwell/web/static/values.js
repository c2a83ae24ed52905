// Adds and removes the rows of a list in a form that was drawn from a schema.

let added = 0;

// A row's names hold "[#]" where its index goes. Later ones belong to the lists inside it.
function number(root, index) {
  for (const element of root.querySelectorAll("*")) {
    if (element.name?.endsWith("[]")) element.value = element.value.replace("[#]", `[${index}]`);
    if (element.name) element.name = element.name.replace("[#]", `[${index}]`);
    if (element.content) number(element.content, index);
  }
}

function add(button, index = Number(button.dataset.addRow)) {
  const template = button.previousElementSibling;
  const copy = template.content.cloneNode(true);
  number(copy, index);
  button.dataset.addRow = Math.max(button.dataset.addRow, index + 1);
  added += 1;
  for (const name of ["id", "for", "aria-describedby"]) {
    for (const element of copy.querySelectorAll(`[${name}]`)) {
      element.setAttribute(name, element.getAttribute(name).replace(/\S+/g, `$&-${added}`));
    }
  }
  template.before(copy);
  return template.previousElementSibling;
}

// Gives each list inside `root` the rows that the restored `fields` have for it.
function setRows(root, fields) {
  for (const list of root.querySelectorAll(".form-list")) {
    if (list.parentElement.closest(".form-row, form") !== root) continue;
    const name = list.querySelector(":scope > template").content.querySelector("input").name;
    const pairs = fields[name.split("[")[0]];
    if (!pairs) continue;
    for (const row of list.querySelectorAll(":scope > .form-row")) row.remove();
    for (const [, row] of pairs.filter(([each]) => each === name)) {
      setRows(add(list.querySelector(":scope > [data-add-row]"), Number(row.match(/(\d+)]$/)[1])), fields);
    }
  }
}

document.addEventListener("restore", ({ target, detail }) => setRows(target, detail));

document.addEventListener("click", ({ target }) => {
  const adding = target.closest("[data-add-row]");
  if (adding) add(adding).querySelector("input:not([type=hidden]), select, textarea, button").focus();
  const row = target.closest("[data-remove-row]")?.closest(".form-row");
  row?.parentElement.querySelector(":scope > [data-add-row]").focus();
  row?.remove();
});
