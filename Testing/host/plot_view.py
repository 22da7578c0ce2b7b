"""Draws a plot view's chart with VTK's chart classes, which are what desktop Slicer's view drives."""

import slicer
import vtk

from .slice_view import grab, require_opengl

AXES = {"X": vtk.vtkAxis.BOTTOM, "Y": vtk.vtkAxis.LEFT}


class PlotView:
    """As there, a series keeps its plot when its table changes, and nothing asks the axes to fit again."""

    def __init__(self, size=(420, 320)):
        require_opengl()
        self.node = slicer.mrmlScene.GetSingletonNode("PlotView1", "vtkMRMLPlotViewNode")
        self.chart, self.view, self.plots = vtk.vtkChartXY(), vtk.vtkContextView(), {}
        self.view.GetScene().AddItem(self.chart)
        self.window = self.view.GetRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetSize(*size)

    def picture(self):
        shown = self.node.GetPlotChartNode()
        series = [shown.GetNthPlotSeriesNode(n) for n in range(shown.GetNumberOfPlotSeriesNodes())]
        if list(self.plots) != series:
            self.chart.ClearPlots()
            self.plots = {each: self.chart.AddPlot(vtk.vtkChart.LINE) for each in series}
        for each, plot in self.plots.items():
            plot.SetInputData(each.GetTableNode().GetTable(), each.GetXColumnName(), each.GetYColumnName())
            plot.SetLabel(each.GetName())
            plot.SetColorF(*each.GetColor())
            plot.SetWidth(each.GetLineWidth())
            plot.GetPen().SetLineType(each.GetLineStyle() != each.LineStyleNone)
            plot.SetMarkerStyle(plot.NONE if each.GetMarkerStyle() == each.MarkerStyleNone else plot.CIRCLE)
            plot.SetMarkerSize(each.GetMarkerSize())
        self.chart.SetTitle(shown.GetTitle())
        self.chart.GetTitleProperties().SetFontSize(shown.GetTitleFontSize())
        self.chart.SetShowLegend(shown.GetLegendVisibility())
        self.chart.GetLegend().SetLabelSize(shown.GetLegendFontSize())
        for name, position in AXES.items():
            axis = self.chart.GetAxis(position)
            axis.SetTitle(getattr(shown, f"Get{name}AxisTitle")())
            is_automatic = getattr(shown, f"Get{name}AxisRangeAuto")()
            axis.SetBehavior(axis.AUTO if is_automatic else axis.FIXED)
            if not is_automatic:
                axis.SetUnscaledRange(*getattr(shown, f"Get{name}AxisRange")())
        return grab(self.window)

    def drawn_range(self, name):
        self.picture()
        axis = self.chart.GetAxis(AXES[name])
        return axis.GetMinimum(), axis.GetMaximum()
