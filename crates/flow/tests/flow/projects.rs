//! Whole projects on disk: finding flows, their ids, parents and bad files.

use skep_flow::report::{Report, Rule};
use skep_flow::{Options, Project, Registry, Specs};

use crate::{check, ctl};

type Files<'a> = [(&'a str, String)];

/// Writes the files, and loads the `given` paths. Names in its reports begin with the folder's.
fn load(files: &Files, given: &[&str]) -> (Project, String) {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap().join("project");
    std::fs::create_dir_all(root.join(".git")).unwrap();
    for (name, text) in files {
        std::fs::create_dir_all(root.join(name).parent().unwrap()).unwrap();
        std::fs::write(root.join(name), text).unwrap();
    }
    let mut registry = Registry::default();
    given.iter().for_each(|path| registry.add_file(&root.join(path)).unwrap());
    (Project::new(registry, Options::default()).unwrap(), format!("{}/", root.display()))
}

fn report(files: &Files, given: &[&str]) -> String {
    let (project, root) = load(files, given);
    project.check(&Specs::default()).unwrap().to_string().replace(&root, "")
}

fn ids(files: &Files) -> Vec<String> {
    load(files, &[""]).0.flows().iter().map(|flow| flow.id.clone()).collect()
}

const CLEAN: &str = "errors: 0, warnings: 0\n";

fn ending(outcome: &str) -> String {
    format!(
        "<flow xmlns='http://www.springframework.org/schema/webflow'><end-state id='{outcome}'/></flow>"
    )
}

/// It has a transition for the outcome `paid` alone, so calling the wrong flow is an error.
fn calling(id: &str) -> String {
    format!(
        "<flow><subflow-state id='s' subflow='{id}'><transition on='paid' to='e'/></subflow-state><end-state id='e'/></flow>"
    )
}

fn beans(body: &str) -> String {
    format!(
        "<beans xmlns='http://www.springframework.org/schema/beans' xmlns:p='http://www.springframework.org/schema/p'
            xmlns:w='http://www.springframework.org/schema/webflow-config'>\n{body}</beans>"
    )
}

fn registry(attributes: &str, pattern: &str, more: &str) -> String {
    beans(&format!(
        "<w:flow-registry {attributes}><w:flow-location-pattern value='{pattern}'/>{more}</w:flow-registry>"
    ))
}

#[test]
fn ids_are_those_that_spring_gives() {
    let with = |configuration| {
        let flows =
            ["WEB-INF/x/a/b/one-flow.xml", "WEB-INF/x/a/two-flow.xml", "WEB-INF/x/top-flow.xml"];
        let flows = flows.map(|name| (name, ending("e")));
        ids(&[&flows[..], &[("WEB-INF/beans.xml", configuration)]].concat())
    };
    assert_eq!(
        with(registry("base-path='/WEB-INF/x'", "/**/*-flow.xml", "")),
        ["a/b", "a", "top-flow"]
    );
    assert_eq!(with(registry("base-path='WEB-INF/'", "x/**/???*.xml", "")), ["x/a/b", "x/a", "x"]);
    assert_eq!(
        with(registry("", "/WEB-INF/**/*-flow.xml", "")),
        ["one-flow", "two-flow", "top-flow"]
    );
    assert_eq!(
        with(registry("base-path='${flows:/WEB-INF/x}'", "/**/*-flow.xml", "")),
        ["a/b", "a", "top-flow"]
    );
    let more = "<w:flow-location id='given' path='a/b/one-flow.xml'/><w:flow-location path='a/../a/two-flow.xml'/>";
    assert_eq!(with(registry("base-path='/WEB-INF/x'", "*.xml", more)), ["given", "a", "top-flow"]);
    let legacy =
        beans("<w:registry id='r'><w:location path='/WEB-INF/x/**/**-flow.xml'/></w:registry>");
    assert_eq!(with(legacy), ["one-flow", "two-flow", "top-flow"]);
}

#[test]
fn a_factory_bean_is_a_registry_across_modules() {
    let factory = beans(
        "<bean id='map'><property name='sourceMap'><map>
           <entry key='SAML2/SSO' value='classpath:/org/flows/saml/sso-flow.xml'/>
           <entry key='events' value='%{home}/conf/events-flow.xml'/></map></property></bean>
         <bean class='org.FlowDefinitionRegistryFactoryBean' p:basePath='%{webflows:%{home}/flows}'
               p:flowLocations=\"#{getObject('own') ?: getObject('map')}\">
           <property name='flowLocationPatterns'><map><entry key='/**/*-flow.xml'><null/></entry></map></property></bean>",
    );
    let files = [
        (
            "impl/pom.xml",
            "<project><parent><relativePath>../top</relativePath></parent></project>".into(),
        ),
        ("conf/src/main/resources/conf/events-flow.xml", calling("user/prefs")),
        ("conf/src/main/resources/flows/user/prefs/p-flow.xml", ending("paid")),
        ("impl/src/main/resources/org/beans.xml", factory),
        ("impl/src/main/resources/org/flows/saml/sso-flow.xml", "<flow parent='events'/>".into()),
        ("top/pom.xml", "<project/>".into()),
    ];
    assert_eq!(ids(&files), ["events", "user/prefs", "SAML2/SSO"]);
    assert_eq!(report(&files, &[""]), CLEAN);
    assert_eq!(report(&files, &[files[4].0]), CLEAN);
}

#[test]
fn each_application_has_its_own_registry() {
    let configuration = registry("base-path='/WEB-INF/f'", "/**/flow.xml", "");
    let files = [
        ("a/WEB-INF/beans.xml", configuration.clone()),
        ("a/WEB-INF/f/main/flow.xml", calling("pay")),
        ("a/WEB-INF/f/pay/flow.xml", ending("paid")),
        ("b/WEB-INF/beans.xml", configuration),
        ("b/WEB-INF/f/pay/flow.xml", ending("gone")),
    ];
    assert_eq!(report(&files, &[""]), CLEAN);
    assert_eq!(report(&files, &["a/WEB-INF/f/main"]), CLEAN);
}

#[test]
fn a_registry_asks_its_parent_and_nothing_else() {
    let with = |parent: &str| {
        let files = [
            ("WEB-INF/own.xml", registry(parent, "/WEB-INF/own/*.xml", "")),
            ("WEB-INF/shared.xml", registry("id='shared'", "/WEB-INF/shared/*.xml", "")),
            ("WEB-INF/own/main.xml", calling("pay")),
            ("WEB-INF/shared/pay.xml", ending("paid")),
        ];
        report(&files, &[""])
    };
    assert_eq!(with("parent='shared'"), CLEAN);
    assert!(with("").contains("WEB-INF/shared/pay.xml is not in this flow's registry"));
}

#[test]
fn without_a_registry_folders_give_the_ids() {
    let files = [
        ("pom.xml", "<project/>".into()),
        ("target/flows/shop/pay/flow.xml", ending("stale")),
        ("flows/base.xml", "<flow abstract='true'><end-state id='e'/></flow>".into()),
        ("flows/build/flow.xml", ending("e")),
        ("flows/shop/flow.xml", calling("shop/pay").replace("<flow>", "<flow parent='base'>")),
        ("flows/shop/pay/flow.xml", ending("paid")),
        ("flows/test/shop/pay/flow.xml", calling("shop/pay")),
    ];
    assert_eq!(ids(&files), ["base", "build", "shop", "shop/pay", "test/shop/pay"]);
    assert_eq!(report(&files, &[""]), CLEAN);
    // With a build file skep reads the project, and without one it looks in the folders above.
    for files in [&files[..], &files[2..]] {
        assert_eq!(report(files, &["flows/shop/flow.xml"]), CLEAN);
    }
}

#[test]
fn the_order_of_arguments_never_matters() {
    let files = [
        ("a/main/main-flow.xml", calling("pay")),
        ("a/pay/pay-flow.xml", ending("paid")),
        ("b/pay/pay-flow.xml", ending("gone")),
        ("c/main.xml", calling("pay")),
        ("d/ping.xml", calling("pong")),
        ("d/pong.xml", calling("ping")),
    ];
    let mut names = files.each_ref().map(|(name, _)| *name);
    let outcome = |names: &[&str]| {
        let roots = load(&files, names).0.flows().iter().filter(|flow| flow.root).count();
        (report(&files, names), roots)
    };
    let (text, roots) = outcome(&names);
    let ambiguity =
        "c/main.xml:1: error: the id `pay` may mean a/pay/pay-flow.xml or b/pay/pay-flow.xml";
    assert!(text.starts_with(ambiguity) && roots == 5, "{text}");
    for _ in 0..names.len() {
        names.rotate_left(1);
        names.swap(0, 2);
        assert_eq!(outcome(&names), (text.clone(), roots));
    }
}

#[test]
fn two_files_with_one_id_are_an_error() {
    let files = [
        ("WEB-INF/beans.xml", registry("base-path='/WEB-INF'", "/**/*-flow.xml", "")),
        ("WEB-INF/pay/card-flow.xml", ending("e")),
        ("WEB-INF/pay/cash-flow.xml", ending("e")),
    ];
    let text = report(&files, &[""]);
    assert!(
        text.starts_with("WEB-INF/beans.xml:3: error: the id `pay` may mean WEB-INF/pay/card"),
        "{text}"
    );
}

#[test]
fn a_bad_file_hides_no_finding_and_makes_no_formula_hold() {
    let dangling = "<view-state id='lost'><transition to='nowhere'/></view-state></flow>";
    let files = [
        ("a.xml", ending("e").replacen('<', "", 1)),
        ("beans.xml", registry("", "*.xml", "<w:flow-location>")),
        ("empty-flow.xml", String::new()),
        ("main.xml", calling("pay").replace("</flow>", dangling)),
        ("pay.xml", "<flow><end-state id='paid'></flow>".into()),
        ("unrelated.xml", "<not closed".into()),
    ];
    let (project, root) = load(&files, &[""]);
    let report = project.check(&ctl("AF state = e")).unwrap();
    let bad = report.findings.iter().filter(|finding| finding.rule == Rule::BadInput);
    let bad = Vec::from_iter(bad.map(|finding| finding.place.file.replace(&root, "")));
    assert_eq!(bad, ["a.xml", "beans.xml", "empty-flow.xml", "main.xml", "pay.xml"]);
    assert!(
        report.to_string().contains("no formula was checked on `main`") && report.specs.is_empty()
    );
    assert!(report.findings.iter().any(|finding| finding.rule == Rule::DanglingTarget));
    assert!(project.draw().is_err() && project.into_models().is_err());
}

#[test]
fn no_lost_character_of_markup_goes_unseen() {
    let flow = "<?xml version='1.0' encoding='UTF-8'?><flow xmlns='http://www.springframework.org/schema/webflow'>\
        <!--c--><view-state id='a'><transition on='x' to='b'/></view-state><end-state id='b'/></flow>";
    let is_bad = |text: &str| {
        let mut registry = Registry::default();
        registry.add_text("folder/f.xml", text).unwrap();
        Project::new(registry, Options::default())
            .unwrap()
            .check(&Specs::default())
            .unwrap()
            .has_bad_input()
    };
    assert!(!is_bad(flow));
    for (at, _) in flow.match_indices(['<', '>', '/', '?', '!', '-', '=', '\'', ' ']) {
        let damaged = format!("{}{}", &flow[..at], &flow[at + 1..]);
        assert!(is_bad(&damaged) || damaged.contains("UTF8"), "{damaged}");
    }
}

#[test]
fn a_declared_encoding_is_used() {
    let folder = tempfile::tempdir().unwrap();
    let flow =
        b"<?xml version='1.0' encoding='ISO-8859-1'?><flow><end-state id='\xe9t\xe9'/></flow>";
    std::fs::write(folder.path().join("f.xml"), flow).unwrap();
    let mut registry = Registry::default();
    registry.add_file(folder.path()).unwrap();
    assert_eq!(
        Project::new(registry, Options::default()).unwrap().model().unwrap().states[0].id,
        "été"
    );
}

fn children(report: &Report) -> Vec<(u32, Rule, Vec<&str>)> {
    let findings = report.findings.iter().filter(|finding| &*finding.place.file == "base.xml");
    findings
        .map(|it| (it.place.line, it.rule, it.children.iter().map(|child| &*child.flow).collect()))
        .collect()
}

#[test]
fn a_finding_in_a_parent_names_the_children_for_which_it_holds() {
    let base = "<view-state id='common'><transition on='go' to='hook'/></view-state>\n<end-state id='extra'/>";
    let sound = "<view-state id='start'><transition to='common'/></view-state><view-state id='hook'><transition to='extra'/></view-state>";
    let broken = "<view-state id='start'><transition on='a' to='common'/><transition to='end'/></view-state><end-state id='end'/>";
    for attributes in ["abstract='true'", ""] {
        let mut flows = vec![("base", attributes, base), ("one", "parent='base'", sound)];
        assert_eq!(check(&flows, Specs::default()).unwrap().to_string(), CLEAN);
        flows.extend([("two", "parent='base'", broken), ("three", "parent='base'", broken)]);
        let report = check(&flows, Specs::default()).unwrap();
        let both = vec!["three", "two"];
        let expected =
            [(2, Rule::DanglingTarget), (2, Rule::CannotEnd), (3, Rule::UnreachableState)];
        assert_eq!(children(&report), expected.map(|(line, rule)| (line, rule, both.clone())));
        let text = check(&flows[..3], Specs::default()).unwrap().to_string();
        assert!(text.contains("[dangling-target]\n    holds for two (two.xml)\n"), "{text}");
    }
}

#[test]
fn a_flow_that_calls_its_own_child_is_still_a_root() {
    let main = "<subflow-state id='call' subflow='sub'><transition to='end'/></subflow-state><end-state id='end'/>";
    let flows = [("main", "", main), ("sub", "parent='main' start-state='end'", "")];
    assert_eq!(check(&flows, ctl("AF state = end")).unwrap().specs[0].flow, "main");
}
