// A list that follows its end until the reader scrolls up. Only the items near the reader are in
// the page, so a history of any length costs the same to show.

import { h } from "./dom.js";

const PAGE = 40;
const MOST_DRAWN = 3 * PAGE;
const NEAR_EDGE_PX = 400;
const AT_END_PX = 6;

/** @template {{id: string | number}} Item */
export class Scroller {
  /** @type {Item[]} */
  items = [];
  /** @type {Map<Item["id"], number>} */
  #places = new Map();
  /** The index of the first item that is drawn. */
  #first = 0;
  #isFollowing = true;
  #lastTop = 0;
  #draw;
  #list = h("div", "items");
  #view;
  #button = h("button", { className: "follow", hidden: true, onclick: () => this.follow() }, "Follow live");

  /** @param {string} label @param {(item: Item) => HTMLElement} draw */
  constructor(label, draw) {
    this.#draw = draw;
    this.#view = h("div", { className: "view", tabIndex: 0, role: "log", "aria-label": label }, this.#list);
    this.element = h("div", "scroller", this.#view, this.#button);
    this.#view.addEventListener("scroll", () => this.#scrolled());
    this.#view.addEventListener("keydown", (event) => {
      if (event.key !== "Home" && event.key !== "End") return;
      event.preventDefault();
      if (event.key === "End") return this.follow();
      this.#setFollowing(this.#view.scrollHeight <= this.#view.clientHeight);
      this.#redraw(0);
      this.#scrollTo(0);
    });
    const resized = new ResizeObserver(() => this.#stayAtEnd());
    resized.observe(this.#list);
    resized.observe(this.#view);
  }

  /** @param {Item[]} items */
  reset(items) {
    this.items = items;
    this.#places = new Map(items.map((item, index) => [item.id, index]));
    this.follow();
  }

  /** Replaces the items that are known, and appends the others. @param {Item[]} items */
  upsert(items) {
    for (const item of items) {
      const index = this.#places.get(item.id) ?? this.items.length;
      this.#places.set(item.id, index);
      this.items[index] = item;
      this.#list.children[index - this.#first]?.replaceWith(this.#draw(item));
    }
    if (!this.#isFollowing) return;
    if (this.items.length - this.#end > PAGE) return this.follow();
    this.#drawLater();
    this.#stayAtEnd();
  }

  follow() {
    this.#setFollowing(true);
    this.#redraw(Math.max(0, this.items.length - PAGE));
    this.#stayAtEnd();
  }

  get #end() {
    return this.#first + this.#list.childElementCount;
  }

  /** @param {number} from @param {number} to */
  #drawn(from, to) {
    return this.items.slice(from, to).map((item) => this.#draw(item));
  }

  /** @param {number} first */
  #redraw(first) {
    this.#first = first;
    this.#list.replaceChildren(...this.#drawn(first, first + PAGE));
  }

  #drawLater() {
    this.#list.append(...this.#drawn(this.#end, this.#end + PAGE));
    for (; this.#list.childElementCount > MOST_DRAWN; this.#first++) this.#list.firstElementChild?.remove();
  }

  #drawEarlier() {
    const first = Math.max(0, this.#first - PAGE);
    this.#list.prepend(...this.#drawn(first, this.#first));
    this.#first = first;
    while (this.#list.childElementCount > MOST_DRAWN) this.#list.lastElementChild?.remove();
  }

  /** @param {Element | null} anchor @param {() => void} change */
  #keepingInPlace(anchor, change) {
    const top = () => anchor?.getBoundingClientRect().top ?? 0;
    const before = top();
    change();
    const moved = top() - before;
    this.#scrollTo(this.#view.scrollTop + moved);
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.#view;
    const below = scrollHeight - scrollTop - clientHeight;
    if (below < AT_END_PX && this.#end === this.items.length) this.#setFollowing(true);
    else if (scrollTop < this.#lastTop) this.#setFollowing(false);
    this.#lastTop = scrollTop;
    if (this.#isFollowing) return;
    if (scrollTop < NEAR_EDGE_PX && this.#first > 0) {
      this.#keepingInPlace(this.#list.firstElementChild, () => this.#drawEarlier());
    } else if (below < NEAR_EDGE_PX && this.#end < this.items.length) {
      this.#keepingInPlace(this.#list.lastElementChild, () => this.#drawLater());
    }
  }

  #stayAtEnd() {
    if (this.#isFollowing) this.#scrollTo(this.#view.scrollHeight);
  }

  /** @param {number} top */
  #scrollTo(top) {
    this.#view.scrollTop = top;
    this.#lastTop = this.#view.scrollTop;
  }

  /** @param {boolean} isFollowing */
  #setFollowing(isFollowing) {
    this.#isFollowing = this.#button.hidden = isFollowing;
  }
}
