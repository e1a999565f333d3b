//! Files where Fedora and Red Hat put them.

use crate::deputies::among_own_mounts;
use crate::jdks::copy_of;
use crate::support::*;

#[test]
fn a_jdk_that_uses_the_systems_crypto_policy_can_read_it() {
    let place = Place::new();
    copy_of(&place, 25);
    place.write("DEFAULT/java.txt", "skep.policy=found\n").class(
        r#"var policy = new File("/etc/crypto-policies/back-ends/java.config");
        System.out.println(policy.canRead() + " " + java.security.Security.getProperty("skep.policy"));"#,
    );
    // Red Hat's own builds read the policy by themselves. From JDK 24 it is included.
    let script = r#"set -e; mkdir upper; mount -t tmpfs none upper; mkdir upper/etc upper/work
        mount -t overlay -o lowerdir=/etc,upperdir=upper/etc,workdir=upper/work none /etc
        policy=/etc/crypto-policies/back-ends/java.config
        mkdir -p ${policy%/*}; ln -sf "$PWD/DEFAULT/java.txt" $policy
        security=jdk/conf/security/java.security; cp $security plain
        for line in security.useSystemPropertiesFile=false security.useSystemPropertiesFile=true "include $policy"; do
            { cat plain; echo; echo "$line"; } > $security
            "$0" run --cold --java "$PWD/jdk" Main.class
        done"#;
    assert_eq!(among_own_mounts(&place, false, script), "false null\ntrue null\ntrue found\n");
}

#[test]
fn junit_is_found_in_fedoras_folders() {
    let place = Place::new();
    place.write("work/Sum.java", "class Sum { static int of(int a, int b) { return a + b; } }");
    place.write(
        "tests/NewTest.java",
        r#"import org.junit.jupiter.params.*; import org.junit.jupiter.params.provider.*;
        class NewTest { @ParameterizedTest @CsvSource("1, 2, 3") void adds(int a, int b, int sum) {
            org.junit.jupiter.api.Assertions.assertEquals(sum, Sum.of(a, b)); } }"#,
    );
    place.write(
        "tests/OldTest.java",
        "public class OldTest { @org.junit.Test public void adds() { org.junit.Assert.assertEquals(4, Sum.of(2, 2)); } }",
    );
    // Unlike Debian's, its jars have no class path in their manifests.
    let script = r#"set -e; from=/usr/share/java
        mkdir -p java/junit5 java/opentest4j java/apiguardian java/hamcrest
        for jar in jupiter-api jupiter-params jupiter-engine vintage-engine platform-commons platform-engine platform-launcher; do
            cp $from/junit-$jar.jar java/junit5
        done
        cp $from/opentest4j.jar java/opentest4j; cp $from/apiguardian-api.jar java/apiguardian
        cp $from/hamcrest.jar java/hamcrest; cp $from/junit4.jar java/junit.jar; cp $from/univocity-parsers.jar java
        find java -name '*.jar' -exec zip -qd {} META-INF/MANIFEST.MF ';'
        mount --bind java $from; unset SKEP_JUNIT
        "$0" test --cold --time 60s --tests tests work"#;
    let said = among_own_mounts(&place, false, script);
    assert!(said.contains("2 passed"), "{said}");
}
