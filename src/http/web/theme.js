// Not a module, so that it runs before the page is first painted.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => (document.documentElement.dataset.theme = system.matches ? "dark" : "light");
  system.addEventListener("change", apply);
  apply();
}
