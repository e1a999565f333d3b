// What the editor starts with, by language. Each has the language's default file name.

/** @type {Record<string, string>} */
export const SAMPLES = {
  java: `import java.nio.file.*;

public class Main {
    public static void main(String[] args) throws Exception {
        Files.writeString(Path.of("note.txt"), "Hello from a cell");
        System.out.println(Files.readString(Path.of("note.txt")));
        try {
            Files.readString(Path.of("/etc/shadow"));
        } catch (Exception refused) {
            System.out.println(refused);
        }
    }
}
`,
  junit: `import static org.junit.jupiter.api.Assertions.assertEquals;

import org.junit.jupiter.api.Test;

public class MainTest {
    @Test
    void greets() {
        System.out.println("Hello from a cell");
        assertEquals(42, 6 * 7);
    }
}
`,
  kotlin: 'fun main() {\n    println("Hello from a cell")\n}\n',
  python: 'print("Hello from a cell")\n',
  pytest: 'def test_greets():\n    print("Hello from a cell")\n    assert 6 * 7 == 42\n',
  c: '#include <stdio.h>\n\nint main(void) {\n    puts("Hello from a cell");\n}\n',
  cpp: '#include <iostream>\n\nint main() {\n    std::cout << "Hello from a cell\\n";\n}\n',
  go: 'package main\n\nimport "fmt"\n\nfunc main() {\n\tfmt.Println("Hello from a cell")\n}\n',
  rust: 'fn main() {\n    println!("Hello from a cell");\n}\n',
  javascript: 'console.log("Hello from a cell");\n',
  typescript: 'const place: string = "a cell";\nconsole.log(`Hello from ${place}`);\n',
  php: '<?php\necho "Hello from a cell\\n";\n',
  ruby: 'puts "Hello from a cell"\n',
  python2: 'print "Hello from a cell"\n',
  scala: 'object Main {\n  def main(args: Array[String]): Unit = println("Hello from a cell")\n}\n',
  csharp: 'class Program {\n    static void Main() {\n        System.Console.WriteLine("Hello from a cell");\n    }\n}\n',
  haskell: 'main :: IO ()\nmain = putStrLn "Hello from a cell"\n',
  lisp: '(write-line "Hello from a cell")\n',
  ocaml: 'let () = print_endline "Hello from a cell"\n',
  prolog: 'main :- writeln("Hello from a cell").\n',
  bash: 'echo "Hello from a cell"\n',
  "multi-file": '# A file named "compile", if there is one, runs before this one.\necho "Hello from a cell"\n',
};
