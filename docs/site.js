// The search takes a leading dash for "without", so it would never find an option such as --jobs.
document.querySelector(".md-search__input").addEventListener("input", ({ target }) => {
  if (/(^|\s)--\w/.test(target.value)) target.value = target.value.replace(/(^|\s)--/g, "$1");
});
