#include "handler_rig.h"

#include <stdlib.h>

TEST(xml_values_and_text_are_fields)
{
    CU_ASSERT(marks("xml", "<?xml version=\"1.0\"?><r a=\"«1 > 0»\" b = '«»'> «x &amp; y»\n</r>"));
    CU_ASSERT(marks("xml", "\xef\xbb\xbf<r>\r\n <n>«»</n> <m/> <s> </s>\r\n</r>\r\n"));
    CU_ASSERT(marks("xml", "<r><!-- «at 10:00» --><c><![CDATA[«<b>»]]></c></r>"));
    CU_ASSERT(goes_to("xml", "<!DOCTYPE r [<!-- it's --><!ENTITY e \"a>b\">]><r>&e;</r>"));
}

TEST(xml_elements_with_attributes_or_children_are_records)
{
    CU_ASSERT(
        marks("xml", "<r id=\"«9»\"><n>«1»</n><e v=\"¶a«2»\" id=\"«a»\"/><e><v>¶«3»</v><w>«4»</w></e></r>"));
    CU_ASSERT(marks("xml", "<r><item><v>¶g«1»</v><guid>«g»</guid></item></r>"));
}

TEST(xml_passes_on_what_is_malformed)
{
    static const char *const bodies[] = {
        "<r>",        "<r></R>",      "<r/></r>", "<r a=1/>",    "<r a/>",    "<r a=\"1\"b=\"2\"/>",
        "<r a=\"1/>", "<r>1 < 2</r>", "<r/>x",    "<r><!--</r>", "<r></r x>", "<!-- -->",
    };

    for (size_t i = 0; i < IBID_COUNT_OF(bodies); i++)
        CU_ASSERT(!claims("xml", ibid_span_of(bodies[i])));
}

TEST(xml_nests_512_deep)
{
    char *deepest = nested("<e>", "1", "</e>", 512);
    char *too_deep = nested("<e>", "1", "</e>", 513);

    CU_ASSERT(goes_to("xml", deepest));
    CU_ASSERT(!claims("xml", ibid_span_of(too_deep)));
    free(deepest);
    free(too_deep);
}

TEST(html_is_told_from_xml_and_text)
{
    CU_ASSERT(goes_to("html", "\xef\xbb\xbf\n<!DocType HTML><x-app/>"));
    CU_ASSERT(goes_to("html", "<?xml version=\"1.0\"?><html><body/></html>"));
    CU_ASSERT(goes_to("html", "<!-- cached --><DIV><p>well formed</p></DIV>"));
    CU_ASSERT(goes_to("html", "<x-gauge value=3></x-gauge>"));
    CU_ASSERT(goes_to("xml", "<?xml version=\"1.0\"?><table><tr/></table>"));
    CU_ASSERT(goes_to("text", "<alice> hello"));
    CU_ASSERT(goes_to("text", "<34>Oct 11 22:14:15 host su: failed"));
    CU_ASSERT(goes_to("text", "<div class=\"cut short"));
}

TEST(html_is_read_leniently)
{
    CU_ASSERT(marks("html", "<span class=«a/b» hidden / title='«»'>«1 < 2»<BR>«x»</span junk>"));
    CU_ASSERT(marks("html", "<td>«»</TD><td><br></td>"));
    CU_ASSERT(marks("html", "<script> «if (a<b) f(\"</scripts><p>\")» </SCRIPT ><style>«p{}»"));
}

TEST(html_rows_and_items_are_records)
{
    CU_ASSERT(marks("html", "<table><TR><td>¶web«1»<td><a name=«web»>«2»<tr id=\"¶db«db»\"><td>«3»</table>"));
    CU_ASSERT(marks("html", "<ul><li>¶«one»<li>¶«two» <b>«more»</b></ul>"));
}

TEST(markup_equality_ignores_only_the_form_of_tags)
{
    static const char *const handlers[] = {"xml", "html"};

    for (size_t i = 0; i < IBID_COUNT_OF(handlers); i++) {
        const char *handler = handlers[i];
        CU_ASSERT(same(handler, "<r a=\"1\" b=\"2\"><e/></r>", "<r\n b = '2' a=\"1\" ><e /></r >"));
        CU_ASSERT(different(handler, "<r a=\"1\" b=\"2\"/>", "<r b=\"1\" a=\"2\"/>"));
        CU_ASSERT(different(handler, "<r a=\"1\"/>", "<r a=\"1\" b=\"2\"/>"));
        CU_ASSERT(different(handler, "<r a=\"1\" a=\"2\"/>", "<r a=\"2\" a=\"1\"/>"));
        CU_ASSERT(different(handler, "<r a=\"1\"/>", "<r a=\"1 \"/>"));
        CU_ASSERT(different(handler, "<r>x</r>", "<r>x </r>"));
        CU_ASSERT(different(handler, "<r><e/><e/></r>", "<r><e/> <e/></r>"));
        CU_ASSERT(different(handler, "<r><!--a--></r>", "<r><!--b--></r>"));
        CU_ASSERT(different(handler, "<r/>", "<R/>"));
        CU_ASSERT(different(handler, "<r/>", "<r/><"));
        CU_ASSERT(different(handler, "<r/>", "\xef\xbb\xbf<r/>"));
    }
    CU_ASSERT(same("html", "<p a=1 hidden>", "<p hidden a=\"1\">"));
    CU_ASSERT(different("xml", "<r a=1 />", "<r a=\"1\" />"));
}

TEST(html_equality_is_exact_where_a_browser_sees_text)
{
    CU_ASSERT(different("html", "<textarea><b ></textarea>", "<textarea><b></textarea>"));
    CU_ASSERT(different("html", "<script><!--<script></script><b ></script>",
                        "<script><!--<script></script><b></script>"));
    CU_ASSERT(different("html", "<!--><xmp>--><b >", "<!--><xmp>--><b>"));
    CU_ASSERT(different("html", "<p><plaintext><b >", "<p><plaintext><b>"));
    CU_ASSERT(same("html", "<script>a<b</script><b >", "<script>a<b</script><b>"));
}
