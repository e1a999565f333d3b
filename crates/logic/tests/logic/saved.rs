//! A run that is saved and loaded at each time point gives what an unbroken one does.

use fastrand::Rng;
use serde::Serialize;
use serde::de::DeserializeOwned;
use skep_logic::{Action, Claim, Enforcer, Monitor, Options, Rule, Signature, Value, Violation};

use crate::naive::{Formula, Future, SIGNATURE, log, random_trace};
use crate::random::{offer, triggered};

fn through_json<T: Serialize + DeserializeOwned>(saved: T) -> T {
    serde_json::from_slice(&serde_json::to_vec(&saved).unwrap()).unwrap()
}

#[test]
fn a_monitor_goes_on_where_it_was() {
    let mut accepted = 0;
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let formula = triggered(&mut rng, Future::Bounded).to_string();
        let new =
            || Monitor::new(Signature::parse(SIGNATURE).unwrap(), &formula, Options::default());
        let Ok(mut monitor) = new() else { continue };
        let (trace, mut out) = (random_trace(&mut rng, 14, 6), Vec::new());
        for (time, events) in &trace {
            // Saying that nothing comes before this point changes only when results are known.
            monitor.expire(time * 1000, |matches| matches.write(&mut out)).unwrap();
            let saved = through_json(monitor.save());
            monitor = new().unwrap();
            monitor.load(saved).unwrap();
            for (name, args) in events {
                let event = monitor.input().event(name.as_bytes()).unwrap();
                let args: Vec<_> = args.iter().copied().map(Value::Int).collect();
                monitor.input().add(event, &args).unwrap();
            }
            monitor.step(time * 1000, |matches| matches.write(&mut out)).unwrap();
        }
        monitor.finish(|matches| matches.write(&mut out)).unwrap();
        let unbroken = crate::support::monitor(SIGNATURE, &formula, &log(&trace)).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), unbroken, "{formula}\n{}", log(&trace));
        accepted += 1;
    }
    assert!(accepted > 200, "{accepted}");
}

#[test]
fn an_enforcer_goes_on_where_it_was() {
    let told = |violations: Vec<Violation>| {
        let mut times: Vec<_> =
            violations.iter().map(|own| own.finding.time.milliseconds).collect();
        times.sort_unstable();
        times
    };
    let mut accepted = 0;
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let claim = match rng.bool() {
            true => Claim::Never(triggered(&mut rng, Future::Outermost).to_string()),
            false => Claim::Holds(Formula::random(&mut rng, 3, 0, Future::Outermost).to_string()),
        };
        let rules =
            [Rule { name: "r".into(), claim, action: Action::Report, alert: Default::default() }];
        let new = || Enforcer::for_log(Signature::parse(SIGNATURE).unwrap(), &rules, 1 << 30);
        let (Ok(mut unbroken), Ok(mut resumed)) = (new(), new()) else { continue };
        for point in &random_trace(&mut rng, 12, 5) {
            let saved = through_json(resumed.save());
            resumed = new().unwrap();
            resumed.load(saved).unwrap();
            let [a, b] = [&mut unbroken, &mut resumed]
                .map(|own| (told(offer(own, point, false).violations), own.verdict()));
            assert_eq!(a, b, "{rules:?}");
        }
        assert_eq!(told(unbroken.finish()), told(resumed.finish()), "{rules:?}");
        accepted += 1;
    }
    assert!(accepted > 200, "{accepted}");
}
