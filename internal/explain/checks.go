package explain

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// The verdicts.
const (
	passed     = "passed"
	refused    = "refused"
	notReached = "not reached"
	notChecked = "not checked"
)

// checksOf lists a route's guards in the order in which they act. Each refuses with a status of its own.
func checksOf(route *config.Route, isPart bool, refusal error) []client.Check {
	checks, status, stopped := []client.Check{}, 0, false
	if refusal != nil {
		status = exchange.AsError(refusal).Status
	}
	add := func(name, rule string, refusals ...int) {
		verdict := passed
		if stopped || refusal != nil && len(refusals) == 0 {
			verdict = notReached
		} else if slices.Contains(refusals, status) {
			verdict, stopped = refused, true
		}
		checks = append(checks, client.Check{Name: name, Rule: rule, Verdict: verdict})
	}
	if lists := slices.Concat(listRules("deny", route.Deny), listRules("allow", route.Allow)); lists != nil {
		add("access", strings.Join(lists, "; "), http.StatusForbidden)
	}
	if route.Auth != nil {
		add("auth", authRule(route.Auth), http.StatusUnauthorized, http.StatusServiceUnavailable)
	}
	if route.Params != nil {
		add("params", fmt.Sprintf("takes only %s", slices.Sorted(maps.Keys(route.Params))), http.StatusBadRequest)
	}
	if route.MaxBody > 0 {
		add("max_body", route.MaxBody.String(), http.StatusRequestEntityTooLarge)
	}
	if route.Exists != nil {
		add("exists", fmt.Sprintf("%s is in the filter %s", route.Exists.Key, route.Exists.Filter))
	}
	if isPart { // whose page alone is charged, and seen by a browser
		return checks
	}
	for _, limit := range route.Limits {
		checks = append(checks, client.Check{Name: "limits", Rule: limitRule(limit), Verdict: notChecked})
	}
	if route.CORS != nil {
		checks = append(checks, client.Check{Name: "cors", Rule: fmt.Sprintf("browsers let pages of %s read the reply", route.CORS.Origins), Verdict: notChecked})
	}
	return checks
}

func listRules(verb string, list *config.Access) (rules []string) {
	if list != nil && list.IPs != nil {
		rules = append(rules, fmt.Sprintf("%s.ips (%d)", verb, len(list.IPs)))
	}
	if list != nil && list.UserAgents != nil {
		rules = append(rules, fmt.Sprintf("%s.user_agents (%d)", verb, len(list.UserAgents)))
	}
	return rules
}

func authRule(auth *config.Auth) string {
	if auth.JWT != nil {
		return "a JWT in " + string(auth.Header)
	}
	return "a key in " + string(auth.Header)
}

func limitRule(l config.Limit) (rule string) {
	switch {
	case l.Concurrent > 0:
		rule = fmt.Sprint(l.Concurrent, " at once")
	case l.Bandwidth.Amount > 0:
		rule = "bytes at " + l.Bandwidth.String()
	default:
		rule = fmt.Sprintf("%s, burst %d", l.Rate, int64(l.Burst))
	}
	if l.Key.String() != "" {
		rule += " for each " + l.Key.String()
	}
	if l.Divert != "" {
		rule += "; the excess goes to " + l.Divert
	}
	return rule
}
