"""Every membership form."""

from gate.contract.model import Contract
from gate.membership.forms import artifact, column, files, fold, folders, lists
from gate.membership.forms.form import MembershipForm

FORMS = {module.FORM.name: module.FORM for module in (artifact, column, files, fold, folders, lists)}


def get_form(contract: Contract) -> MembershipForm:
    form: MembershipForm = FORMS[contract.membership.form]
    return form
