//! The Rust host API.

use std::collections::BTreeMap;
use std::io::sink;
use std::time::Duration;

use skep::plugin::{Builder, Error, Object, Thrown, Value};
use skep::policy::Policy;
use skep::{Job, Role, Skep, Source, Status, Target};

use crate::support::{self, BOTH, Place, WARM, Way};

const GUEST: &str = r#"import java.io.*; import java.nio.file.*; import java.util.*; import java.util.function.*;
interface Sms { int send(String number, String text) throws IOException; }
record Point(String name, double x, Optional<Long> id) {}
public class Main {
    public Map<String, Point> index(List<Point> points) { return Map.of("first", points.get(0)); }
    public double[] echo(double[] numbers) { return numbers; }
    public int echo(int number) { return number; }
    public IntSupplier counter() { int[] count = {0}; return () -> ++count[0]; }
    public int text(Sms sms, String number) throws IOException { return sms.send(number, "hi"); }
    public String read(String file) throws IOException { return Files.readString(Path.of(file)); }
    public void later(Runnable then) { new Thread(then).start(); }
    public Object plain(Object value) { return List.of(value, 1, new TreeSet<>(Set.of("b", "é"))); }
    public void flood() throws Exception { for (int i = 0; i < 70; i++) System.out.write(new byte[1 << 20]); }
    public void exit() { System.exit(3); }
    public void sleep() throws Exception { Thread.sleep(600_000); }
}"#;

fn builder(way: Way, text: &str, policy: Policy) -> Builder {
    let skep = Skep::with_binary(support::binary());
    let mut job = Job::new(Target::Sources(vec![Source::new("Main.java", text)]));
    (job.options.cold, job.options.java.home) = (!way.warm, Some(support::jdk(way.jdk)));
    job.options.policy = policy;
    if way.warm {
        skep.warm_as(&job.options, Role::Plugin).unwrap();
    }
    skep.plugin(job, "Main").time_limit(Duration::from_secs(120))
}

#[test]
fn values_cross_as_the_types_that_the_host_asks_for() {
    for way in BOTH {
        let mut plugin = builder(way, GUEST, Policy::default()).size_limit(4 << 20).open().unwrap();
        let point = ("é😀".to_owned(), 0.5, None::<i64>);
        let index = plugin.call("index", (vec![point.clone()],)).ok();
        assert_eq!(index, Some(BTreeMap::from([("first".to_owned(), point)])));
        let numbers = Vec::from_iter((0..300_000).map(f64::from));
        assert!(plugin.call::<Vec<f64>>("echo(double[])", (&numbers[..],)).unwrap() == numbers);
        assert_eq!(plugin.call("echo(double[])", (vec![1.5],)).ok(), Some(vec![1.5]));

        let too_many = plugin.call::<Value>("echo(double[])", (&numbers.repeat(2)[..],));
        assert!(matches!(too_many, Err(Error::BadValue(_))));
        assert!(matches!(plugin.call::<u8>("echo(int)", (256,)), Err(Error::BadValue(_))));
        assert!(matches!(plugin.call::<i64>("echo(int)", (1i64 << 40,)), Err(Error::Thrown(_))));
        assert!(
            plugin.call::<()>("absent", ()).unwrap_err().to_string().contains("no method absent")
        );

        let plain = (0.5, 1, vec!["b".to_owned(), "é".to_owned()]);
        assert_eq!(plugin.call("plain", (0.5,)).ok(), Some(plain));

        let counter: Object = plugin.call("counter", ()).unwrap();
        assert_eq!([1, 2].map(|_| plugin.call_on::<i32>(counter, "getAsInt", ()).unwrap()), [1, 2]);
        plugin.release(counter);
        assert!(plugin.call_on::<i32>(counter, "getAsInt", ()).is_err());
        let report = plugin.close();
        assert_eq!((report.status, report.warm), (Status::Ok, way.warm));
    }
}

#[test]
fn services_are_bound_by_rules_the_veto_and_revocation() {
    let place = Place::new();
    let events = "[{ name = 'sms(string)', source = 'host' }, { name = 'contact(string)', source = 'host' }]";
    place.write("policy.toml", format!("event = {events}\nrule = [{{ use = 'premium-sms' }}]"));
    for way in BOTH {
        let policy =
            Policy::load(place.at("policy.toml").as_ref(), &Default::default()).unwrap().policy;
        let builder = builder(way, GUEST, policy).event_name("Sms", "send", "sms").unwrap();
        let vetoed = skep::gate::Value::text(b"666");
        let mut plugin = builder.veto(move |event| event.args.contains(&vetoed)).open().unwrap();
        let sms =
            plugin.offer("Sms", |plugin, _, arguments| match arguments.to::<(String, String)>() {
                Some((number, _)) if number == "1" => Ok(plugin.call("echo(int)", (7,)).unwrap()),
                _ => Err(Thrown::new("java.io.IOException", "no signal")),
            });
        let Err(Error::Denied(denials, _)) = plugin.call::<i32>("text", (sms, "1")) else {
            panic!()
        };
        assert_eq!(denials[0].rule.as_deref(), Some("premium-sms"));
        ["1", "2"].iter().for_each(|&number| plugin.emit("contact", (number,)).unwrap());
        assert!(matches!(plugin.emit("contact", ("666",)), Err(Error::Refused(_))));
        assert_eq!(plugin.call("text", (sms, "1")).ok(), Some(7));

        let mut failure =
            |number: &str| plugin.call::<i32>("text", (sms, number)).unwrap_err().to_string();
        assert_eq!(failure("2"), "the plugin threw java.io.IOException: no signal");
        plugin.revoke(sms);
        assert!(
            plugin.call::<i32>("text", (sms, "1")).unwrap_err().to_string().contains("revoked")
        );
    }
}

#[test]
fn each_failure_has_its_own_error() {
    let place = Place::new();
    place.write("data", "figures");
    let open = |text| builder(WARM, text, Policy::default()).open();
    let status =
        |error| if let Some(Error::Ended(report)) = error { Some(report.status) } else { None };
    assert_eq!(status(open("class {").err()), Some(Status::CompileError));

    let mut plugin = open(GUEST).unwrap();
    let denied = plugin.call::<String>("read", (place.at("data"),));
    assert!(matches!(denied, Err(Error::Denied(denials, _)) if denials[0].action == "read"));
    assert_eq!(status(plugin.call::<()>("exit", ()).err()), Some(Status::Exit));

    let mut plugin = open(GUEST).unwrap();
    plugin.set_time_limit(Duration::from_millis(100));
    assert!(matches!(plugin.call::<()>("sleep", ()), Err(Error::TimedOut(_))));
    assert_eq!(plugin.close().status, Status::Signal);
}

#[test]
fn a_callback_between_calls_is_served() {
    let mut plugin = builder(WARM, GUEST, Policy::default()).open().unwrap();
    assert_eq!(plugin.serve(Duration::from_millis(10)).ok(), Some(false));
    let (sender, heard) = std::sync::mpsc::channel();
    let then = plugin.offer("Runnable", move |plugin, _, _| {
        sender.send(plugin.call::<i32>("echo(int)", (7,)).ok()).unwrap();
        Ok(Value::Null)
    });
    plugin.call::<()>("later", (then,)).unwrap();
    // The thread may have been quick enough to call within the call.
    let answer = heard.try_recv().unwrap_or_else(|_| {
        assert_eq!(plugin.serve(Duration::from_secs(60)).ok(), Some(true));
        heard.try_recv().unwrap()
    });
    assert_eq!(answer, Some(7));
}

#[test]
fn only_collected_output_has_a_default_limit() {
    let builder = || builder(WARM, GUEST, Policy::default());
    for (builder, status) in [
        (builder().streams(sink(), sink()), Status::OutputLimit),
        (builder().forward(sink(), sink()), Status::Ok),
    ] {
        let mut plugin = builder.open().unwrap();
        assert_eq!(plugin.call::<()>("flood", ()).is_ok(), status == Status::Ok);
        assert_eq!(plugin.close().status, status);
    }
}
