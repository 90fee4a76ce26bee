import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { hasPostgres, startReplicas } from "../support/databases.js";
import { policyApi } from "../support/policy-api.js";
import { until } from "../support/service.js";
import { button, eventually, field, goTo, main, press, shows } from "./browser.js";

const POLICY = `format: 1
tools:
  search: { effect: read, count: 1 } # kept as written
  profile: { effect: read, count: 1 }
data_policies:
  search:
    role_policies:
      - { role: intern, action: block }
      - { role: admin, action: allow }
      - { role: support, action: allow }
`;
const WIDER = POLICY.replace("action: block", "action: allow");

export function policyTests(world) {
  const api = () => policyApi(world.database);
  const decided = async (tenant, role) => (await api().decide(tenant, role)).body;
  const editor = (page) => field(page, "Policy text");
  const review = (page) => page.getByRole("complementary");
  const comeBackTo = (page) => page.evaluate(() => dispatchEvent(new Event("focus")));
  async function edit(tenant) {
    expect((await api().put(tenant, POLICY)).status).toBe(201);
    return world.open(world.database, `/console/policy?tenant=${tenant}`);
  }
  async function save(page) {
    await button(page, "Save").click();
    await shows(main(page), "Saved and in force");
  }

  it("is read-only when files are the source", async () => {
    const page = await world.open(world.files, "/console/policy?tenant=clinic", { as: "ops" });
    const written = readFileSync(join(world.files.policyDir, "clinic.yaml"), "utf8");
    expect((await editor(page).textContent()).trim()).toBe(written.trim());
    await shows(review(page), /Line 14 \S+ the role \* is repeated/);
    expect(await page.getByRole("textbox").count()).toBe(0);
    expect(await button(page, /Save|Add|Roll back|New tenant/).count()).toBe(0);
  });

  it("writes a new tenant, shows faults at their lines and the diff, saves and rolls back", async () => {
    const page = await world.open(world.database, "/console/policy");
    await button(page, "New tenant").click();
    await field(page, "Name").fill("shop");
    await page.keyboard.press("Enter");
    await eventually(() => editor(page).inputValue()).toBe("format: 1\n");
    await editor(page).fill(POLICY.replace("role: intern", 'role: "intern'));
    await shows(review(page), /1 FAULT Line 8 the quote that opens here is not closed/);
    await editor(page).fill(POLICY.replace("block", "blok"));
    await shows(review(page), /1 FAULT Line 8 \S+ blok is not one of/);
    expect(await page.locator(".gutter .bad").getAttribute("data-line")).toBe("8");
    expect(await button(page, "Save").isDisabled()).toBe(true);
    await press(page, button(page, "Line 8"));
    await eventually(() => editor(page).evaluate((box) => box.value.slice(box.selectionStart))).toMatch(/^.*blok/);

    await editor(page).fill(POLICY);
    await save(page);
    const first = await decided("shop", "intern");
    expect(first.decision).toBe("deny");

    await editor(page).fill(WIDER);
    await goTo(page, "Try it");
    await shows(field(page, "Tenant"), "shop");
    await goTo(page, "Policy");
    await shows(page.getByRole("region", { name: "Widens access" }), "intern: search read, deny → allow");
    expect((await decided("shop", "intern")).decision).toBe("deny");
    await save(page);
    expect((await decided("shop", "intern")).decision).toBe("allow");

    await button(page, "Roll back to revision 1").click();
    await shows(page.getByRole("region", { name: "Narrows access" }), "intern: search read, allow up to 1 → deny");
    await save(page);
    expect(await decided("shop", "intern")).toMatchObject({ decision: "deny", policy_version: first.policy_version });
  });

  it("takes a first save typed as JSON for its own, and shows what an edit changes in recorded traffic", async () => {
    const json = (decision) =>
      JSON.stringify({
        mode: "observe",
        tools: { search: { effect: "read" } },
        rules: [{ id: "all", decision }],
      });
    const page = await world.open(world.database, "/console/policy?tenant=typed");
    await editor(page).fill(json("allow"));
    await save(page);
    await shows(main(page), "Only observing: typed");
    await decided("typed", "intern");
    await until(async () => (await world.database.get("/requests?tenant=typed")).body.requests.length === 1);

    await editor(page).fill(json("deny"));
    await shows(review(page), /1 of 1 call would have had another decision.* 1 call to search: Allow → Deny by all/);
    await page.getByRole("link", { name: "See one" }).click();
    await shows(page.getByRole("article"), /search .*intern/);
  });

  it("says what stops running when observing ends, and shows a failed condition with its call", async () => {
    const enforcing = `${POLICY}      - { role: "*", action: block }\n`;
    await api().put("watched", `${POLICY}mode: observe\n`);
    const page = await world.open(world.database, "/console/policy?tenant=watched");
    await editor(page).fill(`${enforcing}mode: observe\n`);
    await shows(review(page), "This text only observes, so it stops no call");
    await save(page);
    for (const role of ["admin", "guest", "intern"]) {
      await world.database.post("/decide", {
        tenant: "watched",
        role,
        subject: "u",
        tool: "search",
        arguments: { amount: 123 },
      });
    }

    const misspelt = "rules: [{ id: large, when: arguments.amuont > 500, decision: deny }]";
    await editor(page).fill(`${enforcing}mode: observe\n${misspelt}\n`);
    await shows(review(page), /Allow → Deny A condition failed\. .*amuont.* at large/);
    await page.getByRole("link", { name: "See one" }).click();
    await shows(page.getByRole("article"), "amount: 123");
    await page.goBack();

    await editor(page).fill(enforcing);
    await shows(review(page), "2 of 3 calls will stop running");
    await button(page, "Save").click();
    await shows(
      page.getByRole("dialog"),
      /^Start to enforce .* The wildcard in search will stop .* 2 of 3 calls will stop/,
    );
    await button(page, "Save and block").click();
    await shows(main(page), /^Policy .* Saved and in force/);
    expect((await decided("watched", "guest")).decision).toBe("deny");
  });

  it("leads back to an unsaved draft from every view", async () => {
    await api().put("a-first", POLICY);
    const page = await world.open(world.database, "/console/policy?tenant=unsaved");
    await editor(page).fill(WIDER);
    await field(page, "Tenant").selectOption("a-first");
    await shows(main(page), "This tab keeps your unsaved draft for unsaved");
    await goTo(page, "Decisions");
    await field(page, "Tenant").selectOption("All tenants");
    await button(page, "Search").click();
    await page.waitForURL("**/decisions");
    await shows(main(page), "This tab keeps your unsaved draft for unsaved");
    await goTo(page, "Policy");
    await eventually(() => editor(page).inputValue()).toBe(WIDER);
    await save(page);
    expect(await field(page, "Tenant").inputValue()).toBe("unsaved");
  });

  it("refuses a blank, taken or invalid name for a new tenant", async () => {
    const page = await edit("taken");
    await button(page, "New tenant").click();
    for (const [name, refusal] of [
      ["  ", "Name the tenant"],
      [" taken ", "taken has a policy already"],
      ["*", "no *"],
    ]) {
      await field(page, "Name").fill(name);
      await page.keyboard.press("Enter");
      await shows(page.getByRole("dialog"), refusal);
    }
  });

  it("rolls back to a revision's own comments, also after the tenant was removed", async () => {
    const reworded = POLICY.replace("kept as written", "reworded");
    await api().put("notes", POLICY);
    await api().put("notes", reworded, { tag: "*" });
    const page = await world.open(world.database, "/console/policy?tenant=notes");
    await button(page, "Roll back to revision 1").click();
    await eventually(() => editor(page).inputValue()).toBe(POLICY);
    await save(page);

    await api().remove("notes");
    await page.reload();
    await button(page, "Roll back to revision 2").click();
    await eventually(() => editor(page).inputValue()).toBe(reworded);
    await save(page);
    expect((await api().text("notes")).text).toBe(reworded);
  });

  it("adds a role entry that redacts by default, and asks before saving a blocking wildcard", async () => {
    const page = await edit("forms");
    const dialog = page.getByRole("dialog");
    await button(page, "Add a role entry").click();
    expect(await field(dialog, "Action").inputValue()).toBe("redact");
    await field(dialog, "Tool").fill("search");
    await field(dialog, "Role").fill("admin");
    await page.keyboard.press("Enter");
    await shows(dialog.getByRole("alert"), "This role has an entry here already");
    await field(dialog, "Role").fill("guest");
    await page.keyboard.press("Enter");
    await eventually(() => editor(page).inputValue()).toBe(`${POLICY}      - { role: guest, action: redact }\n`);
    await page.keyboard.press("Control+z");
    await shows(main(page), "No changes");
    await page.keyboard.press("Control+Shift+z");

    await button(page, "Add a role entry").click();
    await field(dialog, "Applies to").selectOption("Every tool");
    await field(dialog, "Who").selectOption("*");
    await field(dialog, "Action").selectOption("block");
    await button(dialog, "Add to the text").click();
    await dialog.waitFor({ state: "detached" });
    await button(page, "Save").click();
    await shows(dialog, "will stop 2 tools for 4 named roles (admin, guest, intern, support)");
    // The focus starts on Cancel.
    await page.keyboard.press("Enter");
    await dialog.waitFor({ state: "detached" });
    expect((await decided("forms", "user")).decision).toBe("allow");

    await button(page, "Save").click();
    await button(dialog, "Save and block").click();
    await shows(main(page), "Saved and in force");
    expect((await decided("forms", "user")).reason.code).toBe("role_blocked");
  });

  it("does not offer to block when the wildcard stops no tool", async () => {
    const page = await edit("slip");
    const dialog = page.getByRole("dialog");
    await editor(page).fill(`${POLICY}  profle: { role_policies: [{ role: "*", action: block }] }\n`);
    await shows(review(page), "2 WARNINGS");
    await button(page, "Save").click();
    await shows(dialog, /^Save a wildcard that stops no tool\? .* if you meant profile, .* Cancel ?Save anyway$/);
    await button(dialog, "Save anyway").click();
    await shows(main(page), "Saved and in force");
    expect((await decided("slip", "user")).decision).toBe("allow");
  });

  it("does not save over someone else's change", async () => {
    const page = await edit("shared");
    await editor(page).fill(WIDER);
    await shows(review(page), "Widens access");
    const theirs = POLICY.replace("support", "sales");
    await api().put("shared", theirs, { tag: (await api().read("shared")).headers.etag });

    await button(page, "Save").click();
    // The service's own words about `If-Match` must not come first.
    const firstAlert = await page.waitForFunction(() => document.querySelector("[role=alert]")?.textContent);
    expect(await firstAlert.jsonValue()).toContain("Someone else has changed this policy");
    expect((await api().text("shared")).text).toBe(theirs);
    await button(page, "Load their text").click();
    await button(page, "Discard changes").click();
    await eventually(() => editor(page).inputValue()).toBe(theirs);
    await editor(page).press("Control+z");
    expect(await editor(page).inputValue()).toBe(theirs);
  });

  it.skipIf(!hasPostgres)("lets two admins on two replicas merge and roll back, and loses no edit", async () => {
    const replicas = await startReplicas("postgres", { env: { SHIELD_POLICY_SOURCE: "database" } });
    onTestFinished(() => replicas.stop());
    await policyApi(replicas.at(0)).put("pair", POLICY);
    const stored = async () => (await policyApi(replicas.at(0)).text("pair")).text;
    const [first, second] = await Promise.all(
      replicas.all.map((one) => world.open(one, "/console/policy?tenant=pair")),
    );
    const reworded = (text) => text.replace("kept as written", "ask finance");
    await editor(first).fill(reworded(POLICY));
    await editor(second).fill(WIDER);
    await shows(review(second), "Widens access");
    await save(first);
    await editor(first).fill(reworded(POLICY).replace("action: block", "action: mask"));

    await comeBackTo(second);
    await shows(review(second), /THEIR CHANGES .* \+ search: .* # ask finance/);
    await button(second, "Merge both edits").click();
    await editor(second).press("Control+z");
    await save(second);
    expect(await stored()).toBe(reworded(WIDER));

    await comeBackTo(first);
    await button(first, "Merge both edits").click();
    await shows(review(first), "1 FAULT Line 8 Both edits changed these lines");
    expect(await editor(first).inputValue()).toMatch(/yours\n.*mask }\n=+\n.*intern, action: allow }\n>+ theirs/);
    expect(await button(first, "Save").isDisabled()).toBe(true);
    await editor(first).fill(WIDER);
    await save(first);

    await comeBackTo(second);
    await shows(main(second), "A newer revision is in force");
    await button(second, "Roll back to revision 3").click();
    await shows(review(second), /CHANGED LINES .* \+ search: .* # ask finance/);

    // A rollback is a whole text, so it is not merged with a save that comes in between.
    await editor(first).fill(WIDER.replace("support", "sales"));
    await save(first);
    await comeBackTo(second);
    await shows(review(second), "Someone else has changed this policy");
    expect(await button(second, "Merge both edits").count()).toBe(0);
    await button(second, "Keep my text, and compare it with theirs").click();
    await shows(review(second), /CHANGED LINES .* - - { role: sales/);
    await save(second);
    expect(await stored()).toBe(reworded(WIDER));
  });

  it("rolls back over a save that the page has not seen", async () => {
    await api().put("behind", POLICY);
    await api().put("behind", WIDER, { tag: "*" });
    const page = await world.open(world.database, "/console/policy?tenant=behind");
    await button(page, "Roll back to revision 1").waitFor();
    await page.route("**/versions?limit=1", (route) => route.abort());
    await api().put("behind", WIDER.replace("kept as written", "theirs"), { tag: "*" });
    await button(page, "Roll back to revision 1").click();
    await shows(review(page), /CHANGED LINES .* - search: .* # theirs/);
    await save(page);
    expect((await api().text("behind")).text).toBe(POLICY);
  });

  it("knows its own save, when the view was left meanwhile or the reply was lost", async () => {
    const page = await edit("slow");
    const held = [];
    await page.route(/confirm_blocking_wildcard/, (route) => held.push(route));
    async function startSaving(text) {
      await editor(page).fill(text);
      await button(page, "Save").click();
      await shows(main(page), "Saving…");
      await eventually(() => held.length).toBe(1);
      return held.pop();
    }

    const slow = await startSaving(WIDER);
    await goTo(page, "Try it");
    await goTo(page, "Policy");
    await shows(main(page), "Saving…");
    await slow.continue();
    await shows(main(page), "Saved and in force");

    const lost = await startSaving(POLICY);
    await api().put("slow", POLICY, { tag: "*" });
    await lost.abort();
    await shows(main(page), "Saved and in force");
    expect(await page.getByRole("alert").count()).toBe(0);
  });
}
