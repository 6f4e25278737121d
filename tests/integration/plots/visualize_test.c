#include "tests/support/test_project.h"

#define SPECIAL_CHARACTERS "=1+<script>&|_$\\x{"

static TestProject *create_results_project(void)
{
    TestProject *project = test_project_new();
    write_project_file(project, "f.csv", "ndcg,epc,w_a\n0.7,0.9,1\n0.8,0.85,0.5\n0.9,0.6,0\n");
    write_project_file(project, "s.csv", "ndcg,epc,w_a\n0.8,0.85,0.5\n");
    write_project_file(project, "fronts", "fold,algorithm,path\n1,nsga2,f.csv\n1,spea2,f.csv\n");
    write_project_file(
        project, "choices",
        "fold,algorithm,method,weights,path\n1,nsga2,knee,\"1,3\",s.csv\n1,nsga2,sum,\"3,1\",s.csv\n");
    write_project_file(project, "h1.csv",
                       "generation,evaluations,hypervolume\n1,10,0.1\n2,20,0.3\n3,30,0.5\n");
    write_project_file(project, "h2.csv", "generation,evaluations,hypervolume\n1,10,0.2\n2,20,0.4\n");
    write_project_file(project, "histories", "fold,path\n1,h1.csv\n2,h2.csv\n");
    write_project_file(project, "users.csv",
                       "model,user,rmse\nease,1,1\nease,2,2\nease,3,3\nsvd,1,0.5\nsvd,2,1.49\nsvd,3,2."
                       "52\n" SPECIAL_CHARACTERS ",1,3\n" SPECIAL_CHARACTERS ",2,1\n" SPECIAL_CHARACTERS
                       ",3,3.5\n");
    return project;
}

static const char *run_visualize(const TestProject *project, const char *arguments, const char *file)
{
    run_shell_checked(project, "xpflow-task visualize %s -o out", arguments);
    return read_project_file(project, test_format_string("out/%s", file));
}

static const char *render_svg(const TestProject *project, const char *arguments)
{
    const char *svg = run_visualize(project, arguments, "figure.svg");
    g_autoptr(GMarkupParseContext) parser = g_markup_parse_context_new(&(GMarkupParser){0}, 0, NULL, NULL);
    CHECK(g_markup_parse_context_parse(parser, svg, -1, NULL) &&
          g_markup_parse_context_end_parse(parser, NULL));
    CHECK(!strstr(svg, "nan") && !strstr(svg, "inf") && !strstr(svg, "<script"));
    return svg;
}

static void run_statistics(const TestProject *project)
{
    run_shell_checked(project,
                      "xpflow-task ci per_user=users.csv -o . && xpflow-task compare per_user=users.csv "
                      "baseline=ease -o .");
}

TEST(a_front_is_repeated_in_the_panel_of_each_solution)
{
    const char *svg =
        render_svg(create_results_project(), "front.index=fronts solution.index=choices facet=weights");
    for (const char *const *text =
             (const char *const[]){"weights=1,3", "weights=3,1", "knee (nsga2)", "spea2", "epc", NULL};
         *text; text++)
        CHECK_CONTAINS(svg, test_format_string(">%s</text>", *text));
    CHECK_CONTAINS(svg, "chosen: knee\nndcg: 0.8\nepc: 0.85");
    CHECK_CONTAINS(strstr(svg, ">weights=3,1</text>"), "spea2, fold=1\nndcg: 0.9\nepc: 0.6");
    CHECK(!strstr(svg, "w_a"));
}

TEST(a_search_that_stopped_early_is_included_in_the_mean)
{
    const char *svg = render_svg(create_results_project(), "history.index=histories");
    CHECK_CONTAINS(svg, "generation: 3\nhypervolume: 0.45");
    CHECK_CONTAINS(svg, "means over folds");
}

TEST(each_plot_type_shows_its_values_and_escapes_labels)
{
    TestProject *project = create_results_project();
    run_statistics(project);
    write_project_file(project, "one.csv", "a,b,c\n1,2,2\n");
    write_project_file(project, "ratings.csv",
                       "user,item,rating,timestamp\n1,a,4,1000000000\n2,a,4,1000090000\n2,b,1,1000090000\n");
    CHECK_CONTAINS(render_svg(project, "intervals=intervals.csv"), ">=1+&lt;script&gt;&amp;|_$\\x{</text>");
    static const char *const cases[][2] = {
        {"plot=bar per_user=users.csv", "ease\nrmse: 2 [-0.484138, 4.48414]"},
        {"per_user=users.csv", "ease\nmedian: 2\nquartiles: 1.5, 2.5"},
        {"tests=tests.csv", "svd − ease\ndifference: -0.496667"},
        {"plot=pie data=users.csv", "ease\n6 (33%)"},
        {"plot=line data=users.csv x=user where=model=svd log=y", "user: 2\nrmse: 1.49"},
        {"plot=scatter data=one.csv y=c", "a: 1\nc: 2"},
        {"front=one.csv", "a: 1\nb: 2\nc: 2"},
        {"ratings=ratings.csv", "rating: 4\nratings: 2"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        CHECK_CONTAINS(render_svg(project, cases[i][0]), cases[i][1]);
}

TEST(figures_are_byte_identical_across_runs)
{
    TestProject *project = create_results_project();
    run_shell_checked(project,
                      "for f in svg pdf png; do for n in 1 4; do OMP_NUM_THREADS=$n xpflow-task visualize "
                      "per_user=users.csv format=$f -o $n || exit; done; done; diff -r 1 4 && ! grep -a "
                      "CreationDate 1/figure.pdf");
    CHECK(g_str_has_prefix(read_project_file(project, "1/figure.pdf"), "%PDF"));
    CHECK(g_str_has_prefix(read_project_file(project, "1/figure.png"), "\x89PNG"));
}

TEST(tables_mark_best_and_significant_means_and_escape_labels)
{
    TestProject *project = create_results_project();
    run_statistics(project);
    const char *inputs = "intervals=intervals.csv tests=tests.csv cell=mean digits=2";
    CHECK_CONTAINS(
        run_visualize(project, test_format_string("plot=table %s", inputs), "table.md"),
        "| ease | 2.00 † |\n| svd | **1.50** + |\n| =1+&lt;script&gt;&amp;\\|\\_\\$\\\\x{ | 2.50 ≈ |\n");
    CHECK_STR(run_visualize(project, test_format_string("plot=table format=csv %s", inputs), "table.csv"),
              "model,rmse\nease,2.00 †\nsvd,1.50 + (best)\n'" SPECIAL_CHARACTERS ",2.50 ≈\n");
    const char *latex =
        run_visualize(project, test_format_string("plot=table format=latex %s", inputs), "table.tex");
    CHECK_CONTAINS(latex, "svd & \\textbf{1.50}\\rlap{$^{+}$} \\\\\n");
    CHECK_CONTAINS(latex, "=1+\\textless{}script\\textgreater{}\\&\\textbar{}\\_\\$\\textbackslash{}x\\{ &");
    CHECK_CONTAINS(run_visualize(project,
                                 "plot=table intervals=intervals.csv series=model where=model=ease,svd",
                                 "table.md"),
                   "| rmse: ease | rmse: svd |");
}

TEST(latex_output_uses_commands_for_symbols_unsupported_by_pdflatex)
{
    TestProject *project = test_project_new();
    write_project_file(project, "rows.csv", "label,value\nλ ≤ Δ,1\n5\" e\u0301,2\nλόγος,3\n");
    CHECK_CONTAINS(run_visualize(project, "data=rows.csv format=latex", "table.tex"),
                   "$\\lambda$ $\\leq$ $\\Delta$ & 1 \\\\\n5\\texttt{\\char34} \u00e9 & 2 \\\\\nλόγος & 3");
}

TEST(a_report_is_one_page_with_sections_and_their_settings)
{
    TestProject *project = create_results_project();
    run_statistics(project);
    run_visualize(project, "history.index=histories title='Mine & <i>yours'", "section.html");
    run_shell_checked(project,
                      "xpflow-task report sections=out/section.html intervals=intervals.csv tests=tests.csv "
                      "front.index=fronts solution.index=choices title='</title>' -o .");
    const char *page = read_project_file(project, "report.html");
    for (const char *const *part =
             (const char *const[]){"<h1>&lt;/title&gt;</h1>", "<a href=\"#s1\">Mine &amp; &lt;i&gt;yours</a>",
                                   "<h2>Significance tests</h2>", "<h2>Chosen solutions</h2>",
                                   "<dt>algorithm</dt><dd>nsga2 · spea2</dd>", "<strong>1.5033</strong>",
                                   NULL};
         *part; part++)
        CHECK_CONTAINS(page, *part);
    CHECK(!strstr(page, "<script>") && !strstr(page, "src=") && !strstr(page, "http:"));
}

TEST(a_report_of_tests_alone_draws_their_differences_if_they_have_intervals)
{
    TestProject *project = create_results_project();
    run_statistics(project);
    run_shell_checked(project, "xpflow-task report tests=tests.csv -o drawn");
    CHECK_CONTAINS(read_project_file(project, "drawn/report.html"), "<h2>Differences</h2>");

    run_shell_checked(project, "xpflow-task compare per_user=users.csv tests=wilcoxon -o . && "
                               "xpflow-task report tests=tests.csv -o listed");
    const char *page = read_project_file(project, "listed/report.html");
    CHECK_CONTAINS(page, "<h2>Significance tests</h2>");
    CHECK(!strstr(page, "<h2>Differences</h2>"));
}

TEST(invalid_plot_requests_are_rejected_with_their_cause)
{
    TestProject *project = create_results_project();
    static const char *const cases[][2] = {
        {"visualize front=f.csv history=h1.csv", "select one with 'plot'"},
        {"visualize data=f.csv format=latex digits=2", "'digits' needs 'plot', as in plot=table"},
        {"visualize front=f.csv plot=front format=latex", "cannot be latex"},
        {"visualize front.index=fronts series=algoritm", "did you mean 'algorithm'"},
        {"visualize front.index=fronts where=algorithm=nsga3", "no algorithm is 'nsga3'"},
        {"visualize plot=scatter data=f.csv y=w_a log=y", "cannot show 0"},
        {"report sections=f.csv", "not the output `section`"},
        {"report tests=users.csv", "must be an output of `compare`"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const CommandResult *result = run_shell(project, "xpflow-task %s -o out", cases[i][0]);
        CHECK_INT(result->status, 2);
        CHECK_CONTAINS(result->err, cases[i][1]);
    }
}

TEST(the_trials_of_a_search_have_a_series_for_each_rung_and_a_panel_for_each_variable)
{
    TestProject *project = test_project_new();
    write_project_file(
        project, "trials.csv",
        "trial,rate,kind,epochs,rung,state,loss,best_loss\n1,0.1,hinge,1,1,done,5,5\n"
        "2,0.01,huber,1,1,failed,,5\n3,0.001,huber,1,1,done,3,3\n3,0.001,huber,3,2,done,2,2\n");
    const char *history = render_svg(project, "trials=trials.csv");
    CHECK_CONTAINS(history, ">epochs 1<");
    CHECK_CONTAINS(history, ">epochs 3<");
    CHECK_CONTAINS(history, ">loss<");
    const char *params = render_svg(project, "trials=trials.csv plot=search-params");
    CHECK_CONTAINS(params, ">rate<");
    CHECK_CONTAINS(params, ">kind<");
    CHECK_CONTAINS(params, ">huber<");
    CHECK(!strstr(params, ">state<") && !strstr(params, ">rung<") && !strstr(params, "best_loss<"));
}

TEST(the_history_of_tune_takes_its_direction_from_the_metric)
{
    TestProject *project = test_project_new();
    write_project_file(project, "rmse.csv", "trial,l2,rmse\n1,1,0.9\n2,2,0.7\n3,3,0.8\n");
    write_project_file(project, "own.csv", "trial,l2,cost\n1,1,0.9\n2,2,0.7\n3,3,0.8\n");
    const char *svg = render_svg(project, "trials=rmse.csv y_label=value");
    CHECK_CONTAINS(run_shell(project, "xpflow-task visualize trials=own.csv -o out")->err,
                   "the direction of 'cost' is unknown");
    CHECK_STR(render_svg(project, "trials=own.csv y_label=value lower=cost"), svg);
    CHECK(!g_str_equal(render_svg(project, "trials=own.csv y_label=value higher=cost"), svg));
}
