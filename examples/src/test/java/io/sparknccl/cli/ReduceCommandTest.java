package io.sparknccl.cli;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.SparkSession;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

class ReduceCommandTest {
  private static final String CLEAN = "name,count,price\nann,1,0.5\nbob,2,1.25\ncy,,2\n";
  private static final String[] TOTALS = {
    "count  3\n", "price  3.75\n", "left out: name", "matches Spark's own"
  };

  @TempDir Path folder;

  static Stream<Arguments> savedForms() {
    return Stream.of(
        Arguments.of("clean", CLEAN, "UTF-8"),
        Arguments.of(
            "Excel in Europe",
            "\uFEFF\"name\";count;price\r\n\r\nann;1;0.5\r\n;;\r\nbob;2;1.25\r\n  \r\ncy;NA;2",
            "UTF-8"),
        Arguments.of("Unicode text", "\uFEFF" + CLEAN.replace(',', '\t'), "UTF-16LE"),
        Arguments.of(
            "quoted and padded",
            "sep=,\nname, count ,price,\n\"\u00e9, \"\"a\"\"\nb\", 1 ,\"0.5\",\nbob,2,1.25e0,\ncy,,2,\n",
            "windows-1252"),
        Arguments.of(
            "two files joined",
            "name,count,price\nann,1,0.5\nname,count,price\nbob,2,3.25\n",
            "UTF-8"));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("savedForms")
  void aCsvAsPeopleSaveItGivesTheCleanResult(String form, String text, String charset)
      throws IOException {
    Path file =
        Files.writeString(folder.resolve(form + " [1].csv"), text, Charset.forName(charset));
    assertThat(Run.here("reduce", file, "--ranks", 2).success()).contains(TOTALS);
  }

  @Test
  void byGivesATableInTheOrderOfItsKeys() throws IOException {
    String years =
        IntStream.range(0, 25)
            .mapToObj(i -> "west," + (2000 + i) + ",1,x\n")
            .collect(Collectors.joining());
    Path file =
        Files.writeString(
            folder.resolve("sales.csv"),
            "shop,fiscal.year,price,note\n"
                + years
                + "\"far\neast\",2026,2.5,x\n,2026,1,x\n,2026,2,x\n");
    assertThat(Run.here("reduce", file, "--by", "Shop,fiscal.year", "--ranks", 2).success())
        .contains(
            """
              Shop      fiscal.year  price
              null      2026         3.0
              far east  2026         2.5
              west      2000         1.0
            """,
            "(27 keys; --full shows all)",
            "left out: note.",
            "matches Spark's own");
  }

  static Stream<Arguments> doubtfulFiles() {
    return Stream.of(
        Arguments.of(
            "a;b\nx;1,5\n",
            "\"1,5\" on line 2 of data.csv is not a plain number. Give --decimal-mark"),
        Arguments.of("a;b\nx;1.234\n", "may mark decimals or thousands"),
        Arguments.of("a,b\nx,1\ny,twelve\n", "but also \"twelve\" on line 3"),
        Arguments.of(
            "a,b\nx,1\ny,2,3\n", "line 3 of data.csv: it has 3 cells, but the first row has 2"),
        Arguments.of("a,b\n1,\"x\n2,y\n", "check its quotes"),
        Arguments.of("1,2\n3,4\n", "--header or --no-header"),
        Arguments.of("a,b\nx,1\nTotal,1\n", "row of totals"),
        Arguments.of("a,b\nx,y\n", "none of its columns holds numbers"),
        Arguments.of("1 1:2\n0 3:1 2:1\n", "\"2:1\" on line 2"),
        Arguments.of("", "it is empty"));
  }

  @ParameterizedTest(name = "{1}")
  @MethodSource("doubtfulFiles")
  void aDoubtfulFileIsRefusedWithTheCause(String text, String cause) throws IOException {
    assertThat(Run.here("reduce", Files.writeString(folder.resolve("data.csv"), text)).failure())
        .contains(cause);
  }

  @Test
  void flagsSettleWhatTheFileCannot() throws IOException {
    Path file =
        Files.writeString(
            folder.resolve("data.csv"), "A title\n1,5;2024-02-29;x1\n2,25;2023-01-01;7\n");
    String out =
        Run.here(
                "reduce",
                file,
                "--skip-lines",
                1,
                "--no-header",
                "--decimal-mark",
                "comma",
                "--op",
                "max",
                "--columns",
                "_C0,_c1")
            .success();
    assertThat(out).contains("_C0  2.25\n", "_c1  2024-02-29\n");
  }

  @Test
  void libsvmGivesALabelAndAVector() throws IOException {
    Path file =
        Files.writeString(
            folder.resolve("data.txt"), "\uFEFF# digits\r\n+1 1:2 3:4\r\n\r\n0\t2:-1 # one\r\n");
    assertThat(Run.here("reduce", file, "--op", "avg", "--ranks", 3).success())
        .contains(
            "3 ranks on the tcp back end",
            "label     0.5\n",
            "features  [1.0, -0.5, 2.0]\n",
            "matches");
  }

  @Test
  void parquetKeepsItsTypesAndOddNames() {
    String path = folder.resolve("data{1}").toString();
    SparkSession spark =
        SparkSession.builder().master("local").config("spark.ui.enabled", "false").getOrCreate();
    spark
        .range(1, 5)
        .selectExpr("id `a.b``c`", "array(id, null) list", "cast(id / 2 as decimal(4,1)) half")
        .write()
        .parquet(path);
    spark.stop();
    assertThat(Run.here("reduce", path, "--op", "prod").success())
        .contains("a.b`c  24.0\n", "list   [24.0, null]\n", "half   1.5\n", "matches");
  }

  @Test
  void mistakesInTheArgumentsAreNamed() throws IOException {
    Path file = Files.writeString(folder.resolve("data.csv"), CLEAN);
    assertThat(Run.here("reduce", folder.resolve("absent")).failure()).contains("no such file");
    assertThat(Run.here("reduce", file, "--columns", "name").failure())
        .contains("`name` of type string");
    assertThat(Run.here("reduce", file, "--backend", "gloo").failure()).contains("gloo");
    assertThat(Run.here("reduce", file, "--master", "local[2]", "--ranks", 4).failure())
        .contains("4 ranks", "2 slots");
    assertThat(Run.here("reduce", "--help").success())
        .contains("--master", "--ranks", "--backend", "--conf");
  }
}
