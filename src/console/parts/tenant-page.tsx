import type { ComponentChild, JSX } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { PolicyList } from "../../api/policies.js";
import { api } from "../api.js";
import { useLoad } from "../load.js";
import type { TenantStatus } from "../policies.js";
import { hrefTo, navigate, type Route } from "../router.js";
import { asChoices, Select } from "./fields.js";
import { ObservingBanner } from "./observing.js";
import { Heading } from "./page.js";
import { Await, Empty, Notice } from "./states.js";
import { Lines } from "./text.js";

export interface SelectedTenant {
  tenant: string;
  /** Undefined for a tenant with no policy. */
  status: TenantStatus | undefined;
  source: PolicyList["source"];
}

interface Props {
  route: Route;
  /** The tenants that have an unsaved draft, new ones included. */
  drafted?: string[];
  title: string;
  about: string;
  controls?(source: PolicyList["source"]): ComponentChild;
  children(chosen: SelectedTenant): JSX.Element;
}

/** The frame for a view of one tenant's policy. The tenant is the one in the URL, or else the first drafted, or the first. */
export function TenantPage({ route, drafted = [], title, about, controls, children }: Props): JSX.Element {
  const list = useLoad((signal) => api<PolicyList>("/policies", { signal }), []);
  const tenants = list.value?.policies.map(({ tenant }) => tenant) ?? [];
  const tenant = route.query.tenant || drafted[0] || tenants[0];
  useLayoutEffect(() => {
    // A draft's tenant goes in the URL, so that it stays on show once the draft is saved.
    if (drafted[0] && !route.query.tenant) navigate(hrefTo(route.view, { tenant }), { replace: true });
  });

  function content({ policies, source }: PolicyList): JSX.Element {
    if (!tenant) {
      const how =
        source === "files" ? "Put a policy file in the service’s policy folder." : "Add one in the Policy view.";
      return <Empty title="There is no tenant yet">{how}</Empty>;
    }
    const status = policies.find((one) => one.tenant === tenant);
    return (
      <>
        {status?.last_error && (
          <Notice tone="bad">
            <strong>
              The newest text did not load. {status.policy_version && "The last good policy is in force."}
            </strong>
            <Lines>{status.last_error}</Lines>
          </Notice>
        )}
        {children({ tenant, status, source })}
      </>
    );
  }

  return (
    <>
      {tenant && <ObservingBanner tenants={[tenant]} />}
      <Heading title={title} about={about}>
        {tenant && (
          <Select
            label="Tenant"
            value={tenant}
            choices={asChoices([...new Set([...tenants, ...drafted])])}
            onChange={(one) => navigate(hrefTo(route.view, { tenant: one }))}
          />
        )}
        {list.value && controls?.(list.value.source)}
      </Heading>
      <Await loaded={list} what="the tenants">
        {content}
      </Await>
    </>
  );
}
