// A section that holds a table. However many rows there are, it draws a few, with a filter and a way to more.

const FIRST_ROWS = 12;
const MORE_ROWS = 100;

const holds = (value, words) => typeof value === "string" ? value.toLowerCase().includes(words)
  : typeof value === "object" && Object.values(value ?? {}).some((member) => holds(member, words));

// `rows` picks them from a status. A column is [heading, function from a row to its cell, class], and `orders`
// maps names to comparisons. With no rows the section says `empty`, or is hidden if there is nothing to say.
// Returns the function that shows a status.
function addTable({id, title, rows, columns, orders, empty}) {
  const filter = html("input", {type: "search", placeholder: "Filter", "aria-label": `Filter ${title}`});
  const order = html("select", {"aria-label": `Order of ${title}`},
    Object.keys(orders ?? {}).map((name) => html("option", {}, name)));
  const controls = html("div", {class: "controls"}, filter, orders && order);
  const body = html("tbody", {});
  const table = html("table", {"aria-label": title},
    html("thead", {}, html("tr", {}, columns.map(([heading, , kind = ""]) => html("th", {class: kind}, heading)))),
    body);
  const tally = html("span", {class: "quiet"});
  const more = html("button", {}, "Show more");
  const foot = html("p", {class: "foot controls"}, tally, more);
  const section = html("section", {id}, html("div", {class: "heading"}, html("h2", {}, title), controls), table, foot);
  let all = [];
  let limit = FIRST_ROWS;

  function draw() {
    const words = filter.value.trim().toLowerCase();
    const found = all.filter((row) => holds(row, words));
    if (orders) found.sort(orders[order.value]);
    update(body, found.slice(0, limit).map((row) => html("tr", {},
      columns.map(([heading, cell, kind = ""]) => html("td", {class: kind, "data-label": heading}, cell(row))))));
    update(tally, all.length === 0 ? empty : found.length === 0 ? "Nothing matches."
      : `${count(Math.min(limit, found.length))} of ${count(found.length)}`);
    section.hidden = all.length === 0 && !empty;
    controls.hidden = all.length <= FIRST_ROWS && !filter.value;
    table.hidden = found.length === 0;
    more.hidden = found.length <= limit;
    foot.hidden = more.hidden && !table.hidden;
  }

  filter.oninput = order.onchange = draw;
  more.onclick = () => {
    limit += MORE_ROWS;
    draw();
  };
  document.querySelector("main").append(section);
  return (status) => {
    all = rows(status) ?? [];
    draw();
  };
}
