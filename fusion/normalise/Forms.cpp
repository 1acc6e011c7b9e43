//===- Forms.cpp - Other ways to write a formula --------------------------===//
#include "fusion/normalise/Forms.h"

#include "fusion/terms/Rebind.h"

namespace tilec::fusion {

Formula withEffects(Pool &pool, const Formula &formula, Terms effects) {
  if (effects == formula.effects)
    return formula;
  for (Term &effect : effects)
    effect = rebind(pool, effect, {}, {});
  Formula changed(effects);
  changed.notes = formula.notes;
  return changed;
}

std::vector<Form> formsOf(Pool &pool, const Formula &formula, Measure &measure,
                          const sm::Target &target) {
  std::vector<Form> forms{{rollSums(pool, formula, /*onlyProducts=*/true), pool.boolean(true)}};
  auto offer = [&](Formula other, Term condition) {
    if (llvm::none_of(forms, [&](Form &known) { return known.formula.effects == other.effects; }) &&
        !races(pool, other))
      forms.push_back({std::move(other), condition});
  };
  offer(rollSums(pool, forms[0].formula, /*onlyProducts=*/false), forms[0].condition);
  offer(checkPages(pool, forms[0].formula), forms[0].condition);
  for (bool all : {false, true}) {
    Form split = splitAxes(pool, forms[0].formula, all);
    offer(dropBounds(pool, split.formula), split.condition);
    offer(gatherTaps(pool, split.formula), split.condition);
  }
  for (const Form &form : std::vector(forms)) {
    offer(sumsAsProducts(pool, form.formula), form.condition);
    offer(productsAsSums(pool, form.formula, measure), form.condition);
    if (target.peaks.f64)
      offer(expandSums(pool, form.formula, measure), form.condition);
  }
  for (const Form &form : std::vector(forms)) {
    offer(mergeAxes(pool, form.formula, measure), form.condition);
    offer(setAbreast(pool, form.formula), form.condition);
    offer(separateDepths(pool, form.formula, measure), form.condition);
    for (Form &crossed : sumCrosswise(pool, form)) {
      if (std::optional<Form> last =
              packRounds(pool, {crossed.after[0], crossed.condition}, measure)) {
        crossed.condition = last->condition;
        (crossed.after = last->before).push_back(last->formula);
      }
      forms.push_back(std::move(crossed));
    }
    if (std::optional<Form> packed = packRounds(pool, form, measure))
      forms.push_back(std::move(*packed));
  }
  for (Form &form : forms)
    shareMasks(pool, form.formula);
  for (const Form &form : std::vector(forms))
    llvm::append_range(forms, packOperands(pool, form, measure));
  return forms;
}

Terms takenAxes(const Formula &formula) {
  return llvm::filter_to_vector<4>(formula.terms(),
                                   [](Term term) { return term->kind == Kind::Axis; });
}

} // namespace tilec::fusion
