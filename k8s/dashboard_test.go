package k8s

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/throng-sim/throng/internal/testing/harness"
	"github.com/throng-sim/throng/internal/testing/testenv"
)

// query is a PromQL expression of the dashboard, with the labels that Grafana takes from its result.
type query struct {
	title, expr string
	shows       []string
}

var (
	legendLabel = regexp.MustCompile(`{{(\w+)}}`)
	labelValues = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`)
	// Every selector of a panel has braces, since it must pick the world.
	selector  = regexp.MustCompile(`(\w+){([^}]*)}`)
	matcher   = regexp.MustCompile(`(\w+)[=!]`)
	grouping  = regexp.MustCompile(`\b(?:by|on|without|ignoring) \(([^)]*)\)`)
	anyMetric = regexp.MustCompile(`\b(?:throng|process|go)_\w+`)
)

func captures(pattern *regexp.Regexp, text string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func dashboardQueries(t *testing.T) (queries []query) {
	type panel struct {
		Title, Type string
		Targets     []struct{ Expr, LegendFormat string }
		Panels      []json.RawMessage
	}
	var dashboard struct {
		Panels     []panel
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
	}
	if err := json.Unmarshal(read(t, "dashboard.json"), &dashboard); err != nil {
		t.Fatal(err)
	}
	for _, p := range dashboard.Panels {
		if len(p.Panels) > 0 || p.Type != "row" && len(p.Targets) == 0 {
			t.Errorf("%s is a collapsed row, or has no query", p.Title)
		}
		for _, target := range p.Targets {
			if strings.Count(target.Expr, `{namespace=~"$namespace", job=~"$job"`) != len(anyMetric.FindAllString(target.Expr, -1)) {
				t.Errorf("%s mixes worlds: %s", p.Title, target.Expr)
			}
			queries = append(queries, query{p.Title, target.Expr, captures(legendLabel, target.LegendFormat)})
		}
	}
	for _, variable := range dashboard.Templating.List {
		if parts := labelValues.FindStringSubmatch(variable.Query); parts != nil {
			queries = append(queries, query{"$" + variable.Name, parts[1], parts[2:]})
		} else if variable.Type != "datasource" {
			t.Errorf("the variable %s has the query %s", variable.Name, variable.Query)
		}
	}
	return queries
}

// scrape returns a node's series, with the labels that Prometheus would add.
func scrape(t *testing.T, n *harness.Node) model.Vector {
	response, err := http.Get("http://" + n.Address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var all model.Vector
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(new(expfmt.DecodeOptions), family)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, samples...)
	}
	for _, sample := range all {
		sample.Metric["namespace"], sample.Metric["job"], sample.Metric["instance"] = "games", "throng", model.LabelValue(n.Name)
	}
	return all
}

// labelsByMetric has the names of the labels of each metric.
func labelsByMetric(samples model.Vector) map[string][]string {
	labels := map[string][]string{}
	for _, sample := range samples {
		metric := string(sample.Metric[model.MetricNameLabel])
		for label := range sample.Metric {
			labels[metric] = append(labels[metric], string(label))
		}
	}
	return labels
}

func TestMonitoringReadsRealMetrics(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the dashboard shows process metrics of Linux")
	}
	c := harness.New(t, harness.Build(t, "./cmd/node"), 1, "--scenario=drift", "--set=params.entities=100", "--archive", t.TempDir())
	node := c.Nodes[0]
	node.Env = []string{"GOMEMLIMIT=820MiB"}
	c.Start()
	c.AwaitHealth()
	gateway := c.AddGateway("g1")
	gateway.Start()
	harness.Await(t, "the gateway", func() bool { return gateway.Ready() && node.Metric("throng_gateways") == 1 })
	node.AwaitTicks(10)
	samples := slices.Concat(scrape(t, node), scrape(t, gateway))
	queries := dashboardQueries(t)

	t.Run("a gateway does not count as a node of the world", func(t *testing.T) {
		if nodes, alive := node.Metric("throng_nodes"), node.Metric("throng_nodes_alive"); nodes != 1 || alive != 1 {
			t.Errorf("%g of %g nodes are alive", alive, nodes)
		}
		exported := labelsByMetric(scrape(t, gateway))
		for _, metric := range anyMetric.FindAllString(string(read(t, "alerts.yaml")), -1) {
			if exported[metric] != nil && metric != "throng_build_info" {
				t.Errorf("a gateway exports %s, which an alert takes for the world's", metric)
			}
		}
		if exported["throng_subscribers"] == nil {
			t.Error("a gateway lacks throng_subscribers, which the autoscaler may read")
		}
	})
	t.Run("the dashboard's metrics and labels exist", func(t *testing.T) {
		for _, q := range queries {
			checkNames(t, q, labelsByMetric(samples))
		}
	})
	t.Run("the dashboard's queries have results", func(t *testing.T) { evaluate(t, queries, samples) })
}

func checkNames(t *testing.T, q query, labels map[string][]string) {
	expect := func(metric string, names []string) {
		for _, name := range names {
			if !slices.Contains(labels[metric], name) {
				t.Errorf("%s: %s has no label %s", q.title, metric, name)
			}
		}
	}
	for _, metric := range anyMetric.FindAllString(q.expr, -1) {
		expect(metric, append([]string{model.MetricNameLabel}, q.shows...))
		for _, list := range captures(grouping, q.expr) {
			expect(metric, strings.Split(list, ", "))
		}
	}
	for _, match := range selector.FindAllStringSubmatch(q.expr, -1) {
		expect(match[1], captures(matcher, match[2]))
	}
}

// evaluate has Prometheus run each query on the samples. It must give a result that has the labels which it shows.
func evaluate(t *testing.T, queries []query, samples model.Vector) {
	promtool := testenv.Tool(t, "promtool")
	var series, checks []object
	for _, sample := range samples {
		series = append(series, object{"series": sample.Metric.String(), "values": strings.TrimSpace(strings.Repeat(fmt.Sprintf("%f ", sample.Value), 5))})
	}
	variables := strings.NewReplacer("$namespace", "games", "$job", "throng", "$__rate_interval", "4m")
	for _, q := range queries {
		expr := variables.Replace(q.expr)
		for _, label := range q.shows {
			expr = fmt.Sprintf(`(%s) and on (%s) {%[2]s!=""}`, expr, label)
		}
		checks = append(checks, object{"eval_time": "4m", "expr": fmt.Sprintf("count(%s) > bool 0", expr), "exp_samples": []object{{"labels": "{}", "value": 1}}})
	}
	file := writeJSON(t, object{"tests": []object{{"interval": "1m", "input_series": series, "promql_expr_test": checks}}})
	if out, err := run("", timeLimit, promtool, "test", "rules", file); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}
