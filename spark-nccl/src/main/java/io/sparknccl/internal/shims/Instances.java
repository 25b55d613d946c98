package io.sparknccl.internal.shims;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.objenesis.ObjenesisHelper;

/** Makes objects of Spark's as deserialisation does, without the work of their constructors. */
public final class Instances {
  private Instances() {}

  /**
   * Returns an object whose constant fields have these values, or nothing if this version of Spark
   * gives it one that is not among them. Scala's lazy values are computed when asked for, as ever.
   */
  public static <T> Optional<T> withFields(Class<T> type, Map<String, Object> values) {
    T instance = ObjenesisHelper.newInstance(type);
    for (Field field : FieldUtils.getAllFields(type)) {
      if (isConstant(field)) {
        // Scala puts a trait's name before those of its private fields.
        Object value = values.get(field.getName().substring(field.getName().lastIndexOf('$') + 1));
        if (value == null) {
          return Optional.empty();
        }
        try {
          FieldUtils.writeField(field, instance, value, true);
        } catch (IllegalAccessException | IllegalArgumentException e) {
          return Optional.empty();
        }
      }
    }
    return Optional.of(instance);
  }

  /** In Scala 2.13 a trait's constant is not final, and is known by its setter. */
  private static boolean isConstant(Field field) {
    String setter = "$_setter_$" + field.getName() + "_$eq";
    return !Modifier.isStatic(field.getModifiers())
        && (Modifier.isFinal(field.getModifiers())
            || Arrays.stream(field.getDeclaringClass().getDeclaredMethods())
                .anyMatch(method -> method.getName().endsWith(setter)));
  }
}
