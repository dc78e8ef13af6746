
// A table to sort. Only the rows in view exist, so its length costs nothing.
// A column is {title, width, text(row)}, with number(row) if it sorts by one and tone(row) for a
// class. Rows keep their given order until a heading is clicked, unless sortedBy names a column.
class Table {
  static ROW_HEIGHT = 24;
  static ROWS_DRAWN = 40;

  constructor(host, columns, sortedBy) {
    Object.assign(this, {host, columns, sortedBy, descending: true, rows: []});
    this.headings = columns.map(column => element(
      "div", {role: "columnheader", className: column.number ? "number" : ""},
      element("button", {onclick: () => this.sortBy(column)}, column.title)));
    this.body = element("div", {role: "rowgroup"});
    host.append(element("div", {role: "row", className: "row headings"}, ...this.headings),
                this.body);
    Object.assign(host, {role: "table", className: "table", onscroll: () => this.draw()});
    host.style.setProperty("--columns", columns.map(column => column.width).join(" "));
  }

  sortBy(column) {
    this.descending = column === this.sortedBy ? !this.descending : Boolean(column.number);
    this.sortedBy = column;
    this.show(this.rows);
  }

  show(rows) {
    const column = this.sortedBy, sign = this.descending ? -1 : 1;
    this.rows = rows;
    if (column) {
      const key = column.number ?? (row => column.text(row).toLowerCase());
      this.rows = rows.map(row => ({row, key: key(row)}))
        .sort((a, b) => sign * ((a.key > b.key) - (a.key < b.key))).map(each => each.row);
    }
    const order = this.descending ? "descending" : "ascending";
    this.columns.forEach((each, at) => this.headings[at].ariaSort = each === column ? order : null);
    this.body.style.height = rows.length * Table.ROW_HEIGHT + "px";
    this.host.scrollTop = 0;
    this.draw();
  }

  draw() {
    const first = Math.max(Math.floor(this.host.scrollTop / Table.ROW_HEIGHT) - 10, 0);
    const cell = (column, row) => element(
      "div", {role: "cell", title: column.text(row),
              className: `${column.number ? "number" : ""} ${column.tone?.(row) ?? ""}`},
      column.text(row));
    this.body.style.paddingTop = first * Table.ROW_HEIGHT + "px";
    this.body.replaceChildren(...this.rows.slice(first, first + Table.ROWS_DRAWN).map(
      row => element("div", {role: "row", className: "row"},
                     ...this.columns.map(column => cell(column, row)))));
  }
}

const textColumn = (title, width, text) => ({title, width, text});
const numberColumn = (title, number, format = grouped) =>
  ({title, width: "7em", number, text: row => format(number(row))});
