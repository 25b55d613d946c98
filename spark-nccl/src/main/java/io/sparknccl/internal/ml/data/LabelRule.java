package io.sparknccl.internal.ml.data;

import java.io.Serializable;
import org.jspecify.annotations.Nullable;

/** Which numbers a fit takes as labels. */
public interface LabelRule extends Serializable {
  /** Returns the rule that a label breaks, in MLlib's words, or null. */
  @Nullable String objection(double label, double weight);

  /** The rules that need no parameters. */
  enum Plain implements LabelRule {
    REAL,
    /** Whole numbers from 0. */
    CLASSES,
    /** The classes 0 and 1. */
    BINARY;

    @Override
    public @Nullable String objection(double label, double weight) {
      if (this == REAL || label == 0 || label == 1) {
        return null;
      } else if (this == BINARY) {
        return "Labels MUST be in {0, 1}";
      } else if (label < 0 || label >= Integer.MAX_VALUE) {
        return "Labels MUST be in [0, " + Integer.MAX_VALUE + ")";
      }
      return label == Math.rint(label)
          ? null
          : "Labels MUST be Integers, which number the classes from 0";
    }
  }
}
