package io.sparknccl;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ArchitectureTest {
  /** A package may use only those on later lines. */
  private static final List<List<String>> LAYERS =
      List.of(
          List.of(".connect"),
          List.of(".internal.connect"),
          List.of(".internal.python"),
          List.of(".ml"),
          List.of(".spark", ".cudf", ".nccl", ".standalone"),
          List.of(".internal.doctor"),
          List.of(".internal.ml"),
          List.of(".internal.ml.search"),
          List.of(".internal.ml.algorithms", ".internal.ml.cpu", ".internal.ml.gpu"),
          List.of(".internal.ml.data", ".internal.ml.optim"),
          List.of(".internal.calls"),
          List.of(".internal.stage.driver"),
          List.of(".internal.stage.executor"),
          List.of(".internal.stage.source", ".internal.stage.sink"),
          List.of(".internal.stage.storage"),
          List.of(".internal.aggregate.gpu", ".internal.aggregate.query"),
          List.of(".internal.aggregate", ".internal.table.parquet"),
          List.of(".internal.table"),
          List.of(".internal.nccl", ".internal.tcp"),
          List.of(".internal.cuda"),
          List.of(".internal.comm", ".internal.rows", ".internal.settings"),
          List.of(".internal.shims"),
          List.of("", ".internal.rendezvous"));

  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
          .importPackages("io.sparknccl");

  @Test
  void importsPointOneWay() {
    for (JavaClass type : CLASSES) {
      for (com.tngtech.archunit.core.domain.Dependency use : type.getDirectDependenciesFromSelf()) {
        String target = use.getTargetClass().getPackageName();
        if (target.startsWith("io.sparknccl") && !target.equals(type.getPackageName())) {
          assertThat(layer(target))
              .as(use.getDescription())
              .isGreaterThan(layer(type.getPackageName()));
        }
      }
    }
  }

  @Test
  void onlyTheGpuPackagesUseCudfOrJavaCpp() {
    noClasses()
        .that()
        .resideOutsideOfPackages(
            "io.sparknccl.cudf",
            "..internal.cuda",
            "..internal.nccl",
            "..internal.table..",
            "..internal..gpu")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("ai.rapids..", "org.bytedeco..")
        .check(CLASSES);
  }

  @Test
  void theCommunicatorAndItsBackEndsKnowNothingOfSpark() {
    noClasses()
        .that()
        .resideInAnyPackage(
            "..internal.comm",
            "..internal.tcp",
            "..internal.nccl",
            "..internal.cuda",
            "..standalone")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("org.apache.spark..", "scala..")
        .check(CLASSES);
  }

  @Test
  void theRendezvousNeedsOnlyTheJdk() {
    noClasses()
        .that()
        .resideInAPackage("..rendezvous")
        .should()
        .dependOnClassesThat()
        .resideOutsideOfPackages("java..", "javax..", "..rendezvous", "org.jspecify..", "")
        .check(CLASSES);
  }

  @Test
  void nothingIsReadWithJavaDeserialisation() {
    noClasses().should().dependOnClassesThat().haveSimpleName("ObjectInputStream").check(CLASSES);
  }

  @Test
  void publicSignaturesNameNoInternalClass() {
    List<String> leaks =
        CLASSES.stream()
            .filter(type -> !isInternal(type) && type.getModifiers().contains(JavaModifier.PUBLIC))
            .flatMap(type -> type.getCodeUnits().stream())
            .filter(unit -> unit.getModifiers().contains(JavaModifier.PUBLIC))
            .filter(
                unit ->
                    unit.getAllInvolvedRawTypes().stream().anyMatch(ArchitectureTest::isInternal))
            .map(unit -> unit.getFullName())
            .toList();
    assertThat(leaks).isEmpty();
  }

  private static boolean isInternal(JavaClass type) {
    return type.getPackageName().startsWith("io.sparknccl.internal.");
  }

  private static int layer(String name) {
    String suffix = name.substring("io.sparknccl".length());
    return IntStream.range(0, LAYERS.size())
        .filter(i -> LAYERS.get(i).contains(suffix))
        .findFirst()
        .orElseThrow(() -> new AssertionError(name + " is in no layer"));
  }
}
