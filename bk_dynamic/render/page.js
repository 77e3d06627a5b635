const search = document.querySelector("#search");
if (search) {
  const boxes = [...document.querySelectorAll(".filters input[type=checkbox]")];
  const rows = [...document.querySelectorAll("tr[data-verdict]")];
  const apply = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const wanted = boxes.filter((box) => box.checked).map((box) => box.value);
    for (const row of rows) {
      const text = row.textContent.toLowerCase();
      row.hidden = !wanted.includes(row.dataset.verdict) || !words.every((word) => text.includes(word));
    }
    document.querySelector("#shown").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  };
  document.querySelector(".filters").addEventListener("input", apply);
  apply();
}
