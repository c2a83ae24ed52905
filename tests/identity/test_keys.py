from tests.support.browser import visitor


def services(world):
    return world.operator.call("list_keys")["services"]


def test_a_renamed_service_gets_its_new_keys_under_either_name(world):
    admin, billing = world.operator, world.service("Billing")
    admin.call("update_principal", principal=billing.id, name="Invoices")
    for name in ("invoices", "Billing"):
        assert world.app.authenticate(admin.call("create_key", name=name)["secret"], "mcp").id == billing.id
    other = world.service("Other")
    for name in ("Invoices", "billing"):
        assert "another service" in admin.refused("update_principal", principal=other.id, name=name).message


def test_a_deactivated_service_gets_no_key(lite):
    lite.operator.call("update_principal", principal=lite.service("Billing").id, active=False)
    assert "deactivated" in lite.operator.refused("create_key", name="Billing").message
    assert len(services(lite)[0]["keys"]) == 1


def test_keys_are_told_apart_by_label_and_ending(lite, serve):
    plain = lite.operator.call("create_key", name="Billing")["secret"]
    client = visitor(serve(lite), lite.person("ann", "admin"))
    page = client.submit("/admin/keys", name="Billing", label="Staging", roles="member").text
    names = sorted(each["name"] for each in services(lite)[0]["keys"])
    assert names[0].startswith("Staging …") and names[1] == f"…{plain[-4:]}"
    assert all(name in page for name in names) and page.count("Just made") == 1
